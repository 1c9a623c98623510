openapi: 3.1.0
info:
  title: Riskhull
  description: Post a table; get a model and an honest account of its error.
  version: 0.2.0
paths:
  /v1/fit:
    post:
      tags:
      - jobs
      summary: Fit
      description: 'Upload a table, start a job on it and wait up to 55 s for the result.


        The query also accepts the method''s options, as in `&preset=thesis`.'
      operationId: fit
      security:
      - ApiKey: []
      parameters:
      - name: target
        in: query
        required: true
        schema:
          type: string
          description: The column to predict.
          examples:
          - label
          title: Target
        description: The column to predict.
        example: label
      - name: method
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              enum:
              - auto
              - aggregation
              - besov
              - dyadic
              - rhm
              - robust_ridge
              type: string
            maxItems: 12
          - type: 'null'
          description: Defaults to `auto`. Repeat it to compare several.
          title: Method
        description: Defaults to `auto`. Repeat it to compare several.
      - name: task
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - classification
            - regression
            type: string
          - type: 'null'
          description: Inferred from the target, and reported, when absent.
          title: Task
        description: Inferred from the target, and reported, when absent.
      - name: seed
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          exclusiveMaximum: 9223372036854775808
          description: The same request and seed give the same result.
          default: 0
          title: Seed
        description: The same request and seed give the same result.
      - name: confidence
        in: query
        required: false
        schema:
          type: number
          maximum: 0.9999
          minimum: 0.5
          description: Confidence level of every interval and bound.
          default: 0.95
          title: Confidence
        description: Confidence level of every interval and bound.
      - name: holdout
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            maximum: 0.9
            minimum: 0
          - type: 'null'
          description: Fraction of rows excluded from all fitting, to certify the model. When absent,
            10% of a table of 5,000 rows or more, up to 5,000 rows. 0 disables it.
          title: Holdout
        description: Fraction of rows excluded from all fitting, to certify the model. When absent, 10%
          of a table of 5,000 rows or more, up to 5,000 rows. 0 disables it.
      - name: validation
        in: query
        required: false
        schema:
          enum:
          - inferred
          - random
          type: string
          description: '`random` says that new rows are drawn like the table''s, and turns off the search
            for groups and time.'
          default: inferred
          title: Validation
        description: '`random` says that new rows are drawn like the table''s, and turns off the search
          for groups and time.'
      - name: metric
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - error_rate
            - balanced_accuracy
            - log_loss
            - auc
            - average_precision
            - f1
            - cost
            - rmse
            - mae
            - rmsle
            - poisson_deviance
            - tweedie_deviance
            - pinball
            - wape
            - mase
            type: string
          - type: 'null'
          description: 'What to select by and report: `error_rate` or `rmse` when absent.'
          title: Metric
        description: 'What to select by and report: `error_rate` or `rmse` when absent.'
      - name: positive_class
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The positive class for `average_precision`, `f1` and thresholds. The rarer of two
            when absent.
          title: Positive Class
        description: The positive class for `average_precision`, `f1` and thresholds. The rarer of two
          when absent.
      - name: costs
        in: query
        required: false
        schema:
          type: string
          title: Costs
        description: Misclassification costs, by true and then by predicted label. Other errors cost 1.
          Implies the metric `cost`. An object is JSON text.
      - name: quantile
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            exclusiveMaximum: 1
            exclusiveMinimum: 0
          - type: 'null'
          description: Predict this quantile of the target. Implies the metric `pinball`.
          title: Quantile
        description: Predict this quantile of the target. Implies the metric `pinball`.
      - name: tweedie_power
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            maximum: 2
            minimum: 1
          - type: 'null'
          description: 'The variance power of `tweedie_deviance`: 1.5 when absent.'
          title: Tweedie Power
        description: 'The variance power of `tweedie_deviance`: 1.5 when absent.'
      - name: time_budget_s
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            maximum: 86400
            exclusiveMinimum: 0
          - type: 'null'
          description: Return the best complete model within this many seconds.
          title: Time Budget S
        description: Return the best complete model within this many seconds.
      - name: standardize
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: False uses numeric columns as they are. True when absent, except under the `thesis`
            preset.
          title: Standardize
        description: False uses numeric columns as they are. True when absent, except under the `thesis`
          preset.
      - name: ignore
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns to leave out.
          title: Ignore
        description: Columns to leave out.
      - name: categorical
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns to read as categories, whatever their type.
          title: Categorical
        description: Columns to read as categories, whatever their type.
      - name: text
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns to read as free text. Inferred when absent.
          title: Text
        description: Columns to read as free text. Inferred when absent.
      - name: weight_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A column of non-negative row weights.
          title: Weight Column
        description: A column of non-negative row weights.
      - name: class_weight
        in: query
        required: false
        schema:
          type: string
          title: Class Weight
        description: '`balanced`, or a weight for each label. It changes decisions, and not probabilities.
          An object is JSON text.'
      - name: group_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Rows that share a value here stay on one side of each split.
          title: Group Column
        description: Rows that share a value here stay on one side of each split.
      - name: time_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Validate only on rows that come later in this column.
          title: Time Column
        description: Validate only on rows that come later in this column.
      - name: fold_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Each row's own validation fold, of 2 to 20.
          title: Fold Column
        description: Each row's own validation fold, of 2 to 20.
      - name: holdout_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: True marks your own test rows, which become the holdout.
          title: Holdout Column
        description: True marks your own test rows, which become the holdout.
      - name: exposure_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The prediction is this positive value times a rate. Implies the metric `poisson_deviance`
            unless another is given.
          title: Exposure Column
        description: The prediction is this positive value times a rate. Implies the metric `poisson_deviance`
          unless another is given.
      - name: segment_columns
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
            maxItems: 20
          - type: 'null'
          description: Columns by which to report the error. They are features too, unless named in `ignore`.
          title: Segment Columns
        description: Columns by which to report the error. They are features too, unless named in `ignore`.
      - name: repeated_rows
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - independent
            - grouped
            type: string
          - type: 'null'
          description: Whether duplicate rows are independent draws, or must share a fold. Inferred, and
            reported, when absent.
          title: Repeated Rows
        description: Whether duplicate rows are independent draws, or must share a fold. Inferred, and
          reported, when absent.
      - name: series_column
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: string
          - type: 'null'
          description: The column or columns that identify a time series. Inferred by default.
          title: Series Column
        description: The column or columns that identify a time series. Inferred by default.
      - name: horizon
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 1
          - type: 'null'
          description: How many periods ahead a forecast is selected and validated for. The default depends
            on the frequency.
          title: Horizon
        description: How many periods ahead a forecast is selected and validated for. The default depends
          on the frequency.
      - name: past_columns
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Covariates of a forecast that are not known ahead. Only their history is used.
          title: Past Columns
        description: Covariates of a forecast that are not known ahead. Only their history is used.
      - name: tags
        in: query
        required: false
        schema:
          type: string
          title: Tags
        description: Your own labels, as strings by key. Lists filter by them. An object is JSON text.
      - name: name
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A name to assign to the model on success.
          title: Name
        description: A name to assign to the model on success.
      - name: promote
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - always
            - if_better
            type: string
          - type: 'null'
          description: '`always`, or `if_better` to reassign the name only if the new model wins a paired
            test. Defaults to `always`.'
          title: Promote
        description: '`always`, or `if_better` to reassign the name only if the new model wins a paired
          test. Defaults to `always`.'
      - name: webhook_url
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          description: Receives the finished job in a POST. The operator must allow its host.
          title: Webhook Url
        description: Receives the finished job in a POST. The operator must allow its host.
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 40
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 0
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      - name: filename
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: The file's name, which its jobs and models show.
          title: Filename
        description: The file's name, which its jobs and models show.
      - name: Idempotency-Key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: For 24 hours, a repeated request with this key returns the same resource.
          title: Idempotency-Key
        description: For 24 hours, a repeated request with this key returns the same resource.
      - name: Prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
            without `wait` responds immediately.'
          examples:
          - wait=30
          title: Prefer
        description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
          without `wait` responds immediately.'
        example: wait=30
      responses:
        '200':
          description: The job finished during the wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          description: The job is unfinished; `Location` is its URL.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: The service's disk is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RecordTable'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
  /v1/jobs:
    post:
      tags:
      - jobs
      summary: Create Job
      description: Start a job on inline rows or on a stored data set.
      operationId: create_job
      security:
      - ApiKey: []
      parameters:
      - name: Idempotency-Key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: For 24 hours, a repeated request with this key returns the same resource.
          title: Idempotency-Key
        description: For 24 hours, a repeated request with this key returns the same resource.
      - name: Prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
            without `wait` responds immediately.'
          examples:
          - wait=30
          title: Prefer
        description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
          without `wait` responds immediately.'
        example: wait=30
      responses:
        '200':
          description: The job finished during the wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          description: The job is unfinished; `Location` is its URL.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: The service's disk is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/JobRequest'
    get:
      tags:
      - jobs
      summary: List Jobs
      description: List your jobs, newest first, without their results.
      operationId: list_jobs
      security:
      - ApiKey: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: Maximum number of items.
          default: 100
          title: Limit
        description: Maximum number of items.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[A-Za-z0-9._-]{1,64}$
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - name: tag
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
              pattern: ':'
          - type: 'null'
          description: '`KEY:VALUE`. Only items with this tag, or with all if it is repeated.'
          title: Tag
        description: '`KEY:VALUE`. Only items with this tag, or with all if it is repeated.'
      - name: search
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: Only items with each of these words in their id, target, method, file name, names
            or tags.
          title: Search
        description: Only items with each of these words in their id, target, method, file name, names
          or tags.
      - name: name
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Only jobs that were given this name.
          title: Name
        description: Only jobs that were given this name.
      - name: target
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Only jobs whose model predicts this column.
          title: Target
        description: Only jobs whose model predicts this column.
      - name: status
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - queued
            - running
            - succeeded
            - failed
            - canceled
            type: string
          - type: 'null'
          description: Only jobs with this status.
          title: Status
        description: Only jobs with this status.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobPage'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/models/{id}/refit:
    post:
      tags:
      - jobs
      summary: Refit
      description: 'Like `/v1/fit`, with the model''s target, method and options. Query options override
        them.


        If the path contains a name and `promote` is set, `name` defaults to that name.'
      operationId: refit
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: tags
        in: query
        required: false
        schema:
          type: string
          title: Tags
        description: Your own labels, as strings by key. Lists filter by them. An object is JSON text.
      - name: name
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A name to assign to the model on success.
          title: Name
        description: A name to assign to the model on success.
      - name: promote
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - always
            - if_better
            type: string
          - type: 'null'
          description: '`always`, or `if_better` to reassign the name only if the new model wins a paired
            test. Defaults to `always`.'
          title: Promote
        description: '`always`, or `if_better` to reassign the name only if the new model wins a paired
          test. Defaults to `always`.'
      - name: webhook_url
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          description: Receives the finished job in a POST. The operator must allow its host.
          title: Webhook Url
        description: Receives the finished job in a POST. The operator must allow its host.
      - name: task
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - classification
            - regression
            type: string
          - type: 'null'
          description: Inferred from the target, and reported, when absent.
          title: Task
        description: Inferred from the target, and reported, when absent.
      - name: seed
        in: query
        required: false
        schema:
          type: integer
          minimum: 0
          exclusiveMaximum: 9223372036854775808
          description: The same request and seed give the same result.
          title: Seed
        description: The same request and seed give the same result.
      - name: confidence
        in: query
        required: false
        schema:
          type: number
          maximum: 0.9999
          minimum: 0.5
          description: Confidence level of every interval and bound.
          title: Confidence
        description: Confidence level of every interval and bound.
      - name: holdout
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            maximum: 0.9
            minimum: 0
          - type: 'null'
          description: Fraction of rows excluded from all fitting, to certify the model. When absent,
            10% of a table of 5,000 rows or more, up to 5,000 rows. 0 disables it.
          title: Holdout
        description: Fraction of rows excluded from all fitting, to certify the model. When absent, 10%
          of a table of 5,000 rows or more, up to 5,000 rows. 0 disables it.
      - name: validation
        in: query
        required: false
        schema:
          enum:
          - inferred
          - random
          type: string
          description: '`random` says that new rows are drawn like the table''s, and turns off the search
            for groups and time.'
          title: Validation
        description: '`random` says that new rows are drawn like the table''s, and turns off the search
          for groups and time.'
      - name: metric
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - error_rate
            - balanced_accuracy
            - log_loss
            - auc
            - average_precision
            - f1
            - cost
            - rmse
            - mae
            - rmsle
            - poisson_deviance
            - tweedie_deviance
            - pinball
            - wape
            - mase
            type: string
          - type: 'null'
          description: 'What to select by and report: `error_rate` or `rmse` when absent.'
          title: Metric
        description: 'What to select by and report: `error_rate` or `rmse` when absent.'
      - name: positive_class
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The positive class for `average_precision`, `f1` and thresholds. The rarer of two
            when absent.
          title: Positive Class
        description: The positive class for `average_precision`, `f1` and thresholds. The rarer of two
          when absent.
      - name: costs
        in: query
        required: false
        schema:
          type: string
          title: Costs
        description: Misclassification costs, by true and then by predicted label. Other errors cost 1.
          Implies the metric `cost`. An object is JSON text.
      - name: quantile
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            exclusiveMaximum: 1
            exclusiveMinimum: 0
          - type: 'null'
          description: Predict this quantile of the target. Implies the metric `pinball`.
          title: Quantile
        description: Predict this quantile of the target. Implies the metric `pinball`.
      - name: tweedie_power
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            maximum: 2
            minimum: 1
          - type: 'null'
          description: 'The variance power of `tweedie_deviance`: 1.5 when absent.'
          title: Tweedie Power
        description: 'The variance power of `tweedie_deviance`: 1.5 when absent.'
      - name: time_budget_s
        in: query
        required: false
        schema:
          anyOf:
          - type: number
            maximum: 86400
            exclusiveMinimum: 0
          - type: 'null'
          description: Return the best complete model within this many seconds.
          title: Time Budget S
        description: Return the best complete model within this many seconds.
      - name: standardize
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: False uses numeric columns as they are. True when absent, except under the `thesis`
            preset.
          title: Standardize
        description: False uses numeric columns as they are. True when absent, except under the `thesis`
          preset.
      - name: ignore
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns to leave out.
          title: Ignore
        description: Columns to leave out.
      - name: categorical
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns to read as categories, whatever their type.
          title: Categorical
        description: Columns to read as categories, whatever their type.
      - name: text
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns to read as free text. Inferred when absent.
          title: Text
        description: Columns to read as free text. Inferred when absent.
      - name: weight_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A column of non-negative row weights.
          title: Weight Column
        description: A column of non-negative row weights.
      - name: class_weight
        in: query
        required: false
        schema:
          type: string
          title: Class Weight
        description: '`balanced`, or a weight for each label. It changes decisions, and not probabilities.
          An object is JSON text.'
      - name: group_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Rows that share a value here stay on one side of each split.
          title: Group Column
        description: Rows that share a value here stay on one side of each split.
      - name: time_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Validate only on rows that come later in this column.
          title: Time Column
        description: Validate only on rows that come later in this column.
      - name: fold_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Each row's own validation fold, of 2 to 20.
          title: Fold Column
        description: Each row's own validation fold, of 2 to 20.
      - name: holdout_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: True marks your own test rows, which become the holdout.
          title: Holdout Column
        description: True marks your own test rows, which become the holdout.
      - name: exposure_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The prediction is this positive value times a rate. Implies the metric `poisson_deviance`
            unless another is given.
          title: Exposure Column
        description: The prediction is this positive value times a rate. Implies the metric `poisson_deviance`
          unless another is given.
      - name: segment_columns
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
            maxItems: 20
          - type: 'null'
          description: Columns by which to report the error. They are features too, unless named in `ignore`.
          title: Segment Columns
        description: Columns by which to report the error. They are features too, unless named in `ignore`.
      - name: repeated_rows
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - independent
            - grouped
            type: string
          - type: 'null'
          description: Whether duplicate rows are independent draws, or must share a fold. Inferred, and
            reported, when absent.
          title: Repeated Rows
        description: Whether duplicate rows are independent draws, or must share a fold. Inferred, and
          reported, when absent.
      - name: series_column
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: string
          - type: 'null'
          description: The column or columns that identify a time series. Inferred by default.
          title: Series Column
        description: The column or columns that identify a time series. Inferred by default.
      - name: horizon
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 1
          - type: 'null'
          description: How many periods ahead a forecast is selected and validated for. The default depends
            on the frequency.
          title: Horizon
        description: How many periods ahead a forecast is selected and validated for. The default depends
          on the frequency.
      - name: past_columns
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Covariates of a forecast that are not known ahead. Only their history is used.
          title: Past Columns
        description: Covariates of a forecast that are not known ahead. Only their history is used.
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 40
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 0
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      - name: filename
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: The file's name, which its jobs and models show.
          title: Filename
        description: The file's name, which its jobs and models show.
      - name: Idempotency-Key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: For 24 hours, a repeated request with this key returns the same resource.
          title: Idempotency-Key
        description: For 24 hours, a repeated request with this key returns the same resource.
      - name: Prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
            without `wait` responds immediately.'
          examples:
          - wait=30
          title: Prefer
        description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
          without `wait` responds immediately.'
        example: wait=30
      responses:
        '200':
          description: The job finished during the wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          description: The job is unfinished; `Location` is its URL.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: The service's disk is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RecordTable'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
  /v1/models/{id}/batch:
    post:
      tags:
      - jobs
      summary: Predict Dataset
      description: Start a job that predicts every row of a stored data set into a file.
      operationId: predict_dataset
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: Idempotency-Key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: For 24 hours, a repeated request with this key returns the same resource.
          title: Idempotency-Key
        description: For 24 hours, a repeated request with this key returns the same resource.
      - name: Prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
            without `wait` responds immediately.'
          examples:
          - wait=30
          title: Prefer
        description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
          without `wait` responds immediately.'
        example: wait=30
      responses:
        '200':
          description: The job finished during the wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '202':
          description: The job is unfinished; `Location` is its URL.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: The service's disk is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BatchRequest'
  /v1/jobs/{id}:
    get:
      tags:
      - jobs
      summary: Get Job
      description: Get a job, with its result if it has succeeded.
      operationId: get_job
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      - name: Prefer
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
            without `wait` responds immediately.'
          examples:
          - wait=30
          title: Prefer
        description: '`wait=N` delays the response until the job finishes, for up to N <= 3600 s. `respond-async`
          without `wait` responds immediately.'
        example: wait=30
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - jobs
      summary: Delete Job
      description: Delete a job and its result, cancelling it if needed. Its model and data set are kept.
      operationId: delete_job
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      responses:
        '204':
          description: Successful Response
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{id}/events:
    get:
      tags:
      - jobs
      summary: Follow Job
      description: 'Stream the job as server-sent events, one for each change, until it finishes.


        An event''s name and id are the job''s status, and its data is the job.'
      operationId: follow_job
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      - name: Last-Event-ID
        in: header
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Sent by a browser when it reconnects.
          title: Last-Event-Id
        description: Sent by a browser when it reconnects.
      responses:
        '200':
          description: Successful Response
          content:
            text/event-stream: {}
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '204':
          description: The client has already received the job's final event.
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{id}/report:
    get:
      tags:
      - jobs
      summary: Get Report
      description: Get the report of a succeeded fit as one self-contained HTML page.
      operationId: get_report
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      responses:
        '200':
          description: Successful Response
          content:
            text/html:
              schema:
                type: string
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{id}/predictions:
    get:
      tags:
      - jobs
      summary: Download Predictions
      description: Download a batch job's predictions, or a fit's out-of-fold ones, as CSV or Parquet.
      operationId: download_predictions
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      responses:
        '200':
          description: Successful Response
          content:
            text/csv:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
                format: binary
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/jobs/{id}/cancel:
    post:
      tags:
      - jobs
      summary: Cancel Job
      description: Cancel a queued or running job. This is idempotent.
      operationId: cancel_job
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/webhook-secret:
    get:
      tags:
      - jobs
      summary: Get Secret
      description: Get the secret that signs your webhooks. Each key has its own.
      operationId: get_secret
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WebhookSecret'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - ApiKey: []
    delete:
      tags:
      - jobs
      summary: Delete Secret
      description: Revoke your webhook secret. A new one is generated on the next use.
      operationId: delete_secret
      responses:
        '204':
          description: Successful Response
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - ApiKey: []
  /v1/models/{id}/predict:
    post:
      tags:
      - models
      summary: Predict
      description: Predict synchronously, without the queue. `Accept` selects JSON, CSV or Parquet.
      operationId: predict
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: coverage
        in: query
        required: false
        schema:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - type: 'null'
          description: Adds prediction sets or intervals with this coverage.
          title: Coverage
        description: Adds prediction sets or intervals with this coverage.
      - name: by_class
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether sets reach the coverage within each class. By default, they do so in every
            class that has enough calibration rows.
          title: By Class
        description: Whether sets reach the coverage within each class. By default, they do so in every
          class that has enough calibration rows.
      - name: threshold
        in: query
        required: false
        schema:
          anyOf:
          - maximum: 1
            minimum: 0
            type: number
          - type: 'null'
          description: For two classes, the minimum probability that predicts the positive class.
          title: Threshold
        description: For two classes, the minimum probability that predicts the positive class.
      - name: explain
        in: query
        required: false
        schema:
          default: false
          description: Adds each column's contribution to each prediction.
          title: Explain
          type: boolean
        description: Adds each column's contribution to each prediction.
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - maxLength: 40
            type: string
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - maximum: 1000
            minimum: 0
            type: integer
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - maxLength: 200
            type: string
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      - name: keep
        in: query
        required: false
        schema:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Input columns to copy into the output, such as an id.
          title: Keep
        description: Input columns to copy into the output, such as an id.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Prediction'
            text/csv:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
                format: binary
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PredictRequest'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
  /v1/models/{id}/forecast:
    post:
      tags:
      - models
      summary: Forecast
      description: 'Forecast the next periods of every series. `Accept` selects JSON, CSV or Parquet.


        The body is optional. Rows with a target extend the history for this call, and rows without

        one give future covariates.'
      operationId: forecast
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 40
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 0
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      - name: horizon
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 1
          - type: 'null'
          description: Periods ahead. Defaults to the fit's horizon.
          title: Horizon
        description: Periods ahead. Defaults to the fit's horizon.
      - name: coverage
        in: query
        required: false
        schema:
          type: number
          exclusiveMaximum: 1
          exclusiveMinimum: 0
          description: The coverage of `low` and `high`.
          default: 0.9
          title: Coverage
        description: The coverage of `low` and `high`.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Forecast'
            text/csv:
              schema:
                type: string
            application/vnd.apache.parquet:
              schema:
                type: string
                format: binary
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PredictRequest'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
  /v1/models/{id}/evaluate:
    post:
      tags:
      - models
      summary: Evaluate
      description: 'Score the model on labelled rows that it was not trained on, and bound its error.


        With `against` or `against_column`, also run a paired test against that reference.'
      operationId: evaluate
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: confidence
        in: query
        required: false
        schema:
          type: number
          maximum: 0.9999
          minimum: 0.5
          description: Confidence level of every interval and bound.
          default: 0.95
          title: Confidence
        description: Confidence level of every interval and bound.
      - name: metric
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - error_rate
            - balanced_accuracy
            - log_loss
            - auc
            - average_precision
            - f1
            - cost
            - rmse
            - mae
            - rmsle
            - poisson_deviance
            - tweedie_deviance
            - pinball
            - wape
            - mase
            type: string
          - type: 'null'
          description: Defaults to the model's own metric.
          title: Metric
        description: Defaults to the model's own metric.
      - name: by
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
          - type: 'null'
          description: Columns by whose values to report the error.
          title: By
        description: Columns by whose values to report the error.
      - name: against
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The id or name of a model to compare with.
          title: Against
        description: The id or name of a model to compare with.
      - name: against_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A column that holds your own predictions, to compare with.
          title: Against Column
        description: A column that holds your own predictions, to compare with.
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 40
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 0
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Evaluation'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/EvaluateRequest'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
  /v1/models/{id}/drift:
    post:
      tags:
      - models
      summary: Measure Drift
      description: Test whether rows have drifted from the model's training rows. They need no labels.
      operationId: measure_drift
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 40
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 0
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Drift'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PredictRequest'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
  /v1/models:
    get:
      tags:
      - models
      summary: List Models
      description: List your models, newest first.
      operationId: list_models
      security:
      - ApiKey: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: Maximum number of items.
          default: 100
          title: Limit
        description: Maximum number of items.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[A-Za-z0-9._-]{1,64}$
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      - name: tag
        in: query
        required: false
        schema:
          anyOf:
          - type: array
            items:
              type: string
              pattern: ':'
          - type: 'null'
          description: '`KEY:VALUE`. Only items with this tag, or with all if it is repeated.'
          title: Tag
        description: '`KEY:VALUE`. Only items with this tag, or with all if it is repeated.'
      - name: search
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: Only items with each of these words in their id, target, method, file name, names
            or tags.
          title: Search
        description: Only items with each of these words in their id, target, method, file name, names
          or tags.
      - name: name
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Only models that this name has pointed at.
          title: Name
        description: Only models that this name has pointed at.
      - name: target
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Only models that predict this column.
          title: Target
        description: Only models that predict this column.
      - name: status
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - queued
            - running
            - succeeded
            - failed
            - canceled
            type: string
          - type: 'null'
          description: Every model counts as `succeeded`.
          title: Status
        description: Every model counts as `succeeded`.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelPage'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/models/{id}:
    get:
      tags:
      - models
      summary: Get Model
      description: Get a model's columns and classes.
      operationId: get_model
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelInfo'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - models
      summary: Delete Model
      description: Delete a model, unless a name or an unfinished job needs it. Running predictions finish.
      operationId: delete_model
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      responses:
        '204':
          description: Successful Response
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/models/{id}/export:
    get:
      tags:
      - models
      summary: Export Model
      description: Download the model as a file that `riskhull.load` opens, or as ONNX.
      operationId: export_model
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: format
        in: query
        required: false
        schema:
          enum:
          - riskhull
          - onnx
          type: string
          description: One of the model's `export_formats`.
          default: riskhull
          title: Format
        description: One of the model's `export_formats`.
      responses:
        '200':
          description: Successful Response
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/names:
    get:
      tags:
      - names
      summary: List Names
      description: List your names.
      operationId: list_names
      security:
      - ApiKey: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: Maximum number of items.
          default: 100
          title: Limit
        description: Maximum number of items.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[A-Za-z0-9._-]{1,64}$
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NamePage'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/names/{name}:
    get:
      tags:
      - names
      summary: Get Name
      description: Get a name's current model and its history.
      operationId: get_name
      security:
      - ApiKey: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          description: Up to 64 letters, digits, dots, dashes and underscores.
          examples:
          - churn
          title: Name
        description: Up to 64 letters, digits, dots, dashes and underscores.
        example: churn
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Name'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    put:
      tags:
      - names
      summary: Point Name
      description: Create or reassign a name atomically. To roll back, assign a model from its history.
      operationId: point_name
      security:
      - ApiKey: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          description: Up to 64 letters, digits, dots, dashes and underscores.
          examples:
          - churn
          title: Name
        description: Up to 64 letters, digits, dots, dashes and underscores.
        example: churn
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Name'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: The service's disk is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NameRequest'
    delete:
      tags:
      - names
      summary: Delete Name
      description: Delete a name and its history. Its model is kept.
      operationId: delete_name
      security:
      - ApiKey: []
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          description: Up to 64 letters, digits, dots, dashes and underscores.
          examples:
          - churn
          title: Name
        description: Up to 64 letters, digits, dots, dashes and underscores.
        example: churn
      responses:
        '204':
          description: Successful Response
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/datasets:
    post:
      tags:
      - datasets
      summary: Create Dataset
      description: Store a table for jobs to train on. The response shows how each column was parsed.
      operationId: create_dataset
      security:
      - ApiKey: []
      parameters:
      - name: separator
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - comma
            - semicolon
            - tab
            - pipe
            - space
            - ','
            - ;
            - "\t"
            - '|'
            type: string
          - type: 'null'
          description: The field separator of a CSV file. `space` is any whitespace.
          title: Separator
        description: The field separator of a CSV file. `space` is any whitespace.
      - name: decimal
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - point
            - comma
            - .
            - ','
            type: string
          - type: 'null'
          description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
            is then the thousands separator.
          title: Decimal
        description: The decimal separator of a CSV file, or of a sheet's text cells. The other character
          is then the thousands separator.
      - name: encoding
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 40
          - type: 'null'
          description: The text encoding, such as `cp1251` or `shift_jis`.
          title: Encoding
        description: The text encoding, such as `cp1251` or `shift_jis`.
      - name: header
        in: query
        required: false
        schema:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether the first row of a CSV file or a sheet names the columns. If false, they
            are named x0, x1 and so on.
          title: Header
        description: Whether the first row of a CSV file or a sheet names the columns. If false, they
          are named x0, x1 and so on.
      - name: skip_lines
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 1000
            minimum: 0
          - type: 'null'
          description: The number of lines to skip before the table in a CSV file or a sheet.
          title: Skip Lines
        description: The number of lines to skip before the table in a CSV file or a sheet.
      - name: date_order
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - day_first
            - month_first
            type: string
          - type: 'null'
          description: How to read a date such as 03/04/2024.
          title: Date Order
        description: How to read a date such as 03/04/2024.
      - name: sheet
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 200
          - type: 'null'
          description: 'Which sheet of a workbook to read: its name, or its number from 1.'
          title: Sheet
        description: 'Which sheet of a workbook to read: its name, or its number from 1.'
      - name: filename
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: The file's name, which its jobs and models show.
          title: Filename
        description: The file's name, which its jobs and models show.
      - name: url
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 2000
          - type: 'null'
          description: '`s3://BUCKET/KEY` of an object to read instead of the body. The operator must
            allow its prefix.'
          title: Url
        description: '`s3://BUCKET/KEY` of an object to read instead of the body. The operator must allow
          its prefix.'
      - name: Idempotency-Key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            maxLength: 255
          - type: 'null'
          description: For 24 hours, a repeated request with this key returns the same resource.
          title: Idempotency-Key
        description: For 24 hours, a repeated request with this key returns the same resource.
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Dataset'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: A size limit was exceeded. The key's storage is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: The service's disk is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      requestBody:
        required: false
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RecordTable'
          application/octet-stream:
            schema:
              type: string
              format: binary
        description: A table may be CSV or TSV, an Excel or OpenDocument workbook, Parquet, Arrow, JSON
          records, JSON Lines, ARFF or LIBSVM, and may be compressed with gzip or zip. The format is detected
          from the content, regardless of the Content-Type.
    get:
      tags:
      - datasets
      summary: List Datasets
      description: List your data sets, newest first.
      operationId: list_datasets
      security:
      - ApiKey: []
      parameters:
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          description: Maximum number of items.
          default: 100
          title: Limit
        description: Maximum number of items.
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            pattern: ^[A-Za-z0-9._-]{1,64}$
          - type: 'null'
          description: The `next_cursor` of the previous page.
          title: Cursor
        description: The `next_cursor` of the previous page.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DatasetPage'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/datasets/{id}:
    get:
      tags:
      - datasets
      summary: Get Dataset
      description: Get a data set's columns.
      operationId: get_dataset
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Dataset'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - datasets
      summary: Delete Dataset
      description: Delete a data set, unless an unfinished job needs it. Models fitted on it are kept.
      operationId: delete_dataset
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The `id` that the service assigned.
          title: Id
        description: The `id` that the service assigned.
      responses:
        '204':
          description: Successful Response
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not found.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: Conflict with the current state.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /v1/methods:
    get:
      tags:
      - methods
      summary: List Methods
      description: List each method with its tasks, options and defaults.
      operationId: list_methods
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MethodList'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - ApiKey: []
  /v2:
    get:
      tags:
      - inference
      summary: Server Metadata
      description: Get the server's name and version.
      operationId: server_metadata
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ServerMetadata'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
      security:
      - ApiKey: []
  /v2/health/live:
    get:
      tags:
      - inference
      summary: Server Live
      description: Equivalent to `/healthz`. Needs no key.
      operationId: server_live
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ServerLive'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
  /v2/health/ready:
    get:
      tags:
      - inference
      summary: Server Ready
      description: Succeeds when models can be loaded, even without workers. Needs no key.
      operationId: server_ready
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Ready'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
  /v2/models/{id}:
    get:
      tags:
      - inference
      summary: Model Metadata
      description: List a model's inputs and outputs.
      operationId: model_metadata
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelMetadata'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
  /v2/models/{id}/ready:
    get:
      tags:
      - inference
      summary: Model Ready
      description: Succeeds if the model exists.
      operationId: model_ready
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelReady'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
  /v2/models/{id}/infer:
    post:
      tags:
      - inference
      summary: Infer
      description: Predict from tensors.
      operationId: infer
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceResponse'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InferenceRequest'
  /v2/models/{id}/versions/{version}:
    get:
      tags:
      - inference
      summary: Version Metadata
      description: List the inputs and outputs of one version.
      operationId: version_metadata
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: version
        in: path
        required: true
        schema:
          type: string
          description: The id of a model that the name points at or has pointed at.
          title: Version
        description: The id of a model that the name points at or has pointed at.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelMetadata'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
  /v2/models/{id}/versions/{version}/ready:
    get:
      tags:
      - inference
      summary: Version Ready
      description: Succeeds if the version exists.
      operationId: version_ready
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: version
        in: path
        required: true
        schema:
          type: string
          description: The id of a model that the name points at or has pointed at.
          title: Version
        description: The id of a model that the name points at or has pointed at.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelReady'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
  /v2/models/{id}/versions/{version}/infer:
    post:
      tags:
      - inference
      summary: Infer Version
      description: Predict from tensors with one version.
      operationId: infer_version
      security:
      - ApiKey: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: The model's `id`, or a name that points at it.
          title: Id
        description: The model's `id`, or a name that points at it.
      - name: version
        in: path
        required: true
        schema:
          type: string
          description: The id of a model that the name points at or has pointed at.
          title: Version
        description: The id of a model that the name points at or has pointed at.
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceResponse'
        4XX:
          description: The request was rejected.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
        '503':
          description: The service is not ready.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/InferenceError'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/InferenceRequest'
  /healthz:
    get:
      tags:
      - health
      summary: Check Health
      description: Succeeds whenever the API process is alive. Needs no key.
      operationId: check_health
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /readyz:
    get:
      tags:
      - health
      summary: Check Readiness
      description: Succeeds when Redis, the blob store and a general worker are available. Needs no key.
      operationId: check_readiness
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /metrics:
    get:
      tags:
      - health
      summary: Get Metrics
      description: Get the Prometheus metrics of requests, jobs and workers.
      operationId: get_metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
        '403':
          description: Only local requests are served.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: A valid API key is needed.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request cannot be used. The idempotency key belongs to another request. The
            job ran out of memory. The job ran out of time.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too many requests. The queue is full.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The service is not ready.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - ApiKey: []
components:
  schemas:
    AggregationMethod:
      additionalProperties: false
      description: Support vector machines over a grid, weighted by their votes on validation rows.
      properties:
        name:
          const: aggregation
          description: The method's name.
          title: Name
          type: string
        preset:
          description: '`adaptive` scales its grid to the data. `thesis` is the published procedure, which
            is less accurate. Default: `"adaptive"`.'
          enum:
          - adaptive
          - thesis
          title: Preset
          type: string
        kernel:
          description: 'The `thesis` preset takes `laplace` or `gaussian`. Default: `"laplace"`.'
          enum:
          - laplace
          - gaussian
          - matern32
          - matern52
          title: Kernel
          type: string
        grid:
          description: 'How the `thesis` preset''s grid grows with the rows. `logarithmic` is the far
            smaller grid of the thesis''s Remark 2.9. Default: `"power"`.'
          enum:
          - power
          - logarithmic
          title: Grid
          type: string
        splits:
          anyOf:
          - maximum: 20
            minimum: 1
            type: integer
          - type: 'null'
          description: 'Splits to average over: 5 when absent, or 1 under `thesis`.'
          title: Splits
        temperature:
          description: 'Higher puts more weight on the best candidates. Default: `1.0`.'
          maximum: 1000000.0
          minimum: 0
          title: Temperature
          type: number
        sigmas:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            maxItems: 64
            minItems: 1
            type: array
          - type: 'null'
          description: Inverse bandwidths, in place of the preset's.
          title: Sigmas
        alphas:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            maxItems: 64
            minItems: 1
            type: array
          - type: 'null'
          description: Penalties on the squared norm, in place of the preset's.
          title: Alphas
      required:
      - name
      title: AggregationMethod
      type: object
    Assumption:
      properties:
        statement:
          type: string
          title: Statement
          description: A condition that the bound requires.
        status:
          type: string
          enum:
          - holds
          - fails
          - unverifiable
          title: Status
          description: Whether the data and the options satisfy it.
      type: object
      required:
      - statement
      - status
      title: Assumption
    AutoMethod:
      additionalProperties: false
      description: A blend of boosted trees, neural networks, kernel machines, linear and additive models.
      properties:
        name:
          const: auto
          description: The method's name.
          title: Name
          type: string
        preset:
          description: 'The amount of work. `fast` does about a quarter of `balanced`, and `best` up to
            28 times as much. The result does not depend on the clock. Default: `"balanced"`.'
          enum:
          - fast
          - balanced
          - best
          title: Preset
          type: string
        families:
          anyOf:
          - items:
              enum:
              - boosted trees
              - extra trees
              - neural network
              - kernel ridge
              - linear
              - additive
              - sparse linear
              - text embedding
              - trend
              - external
              type: string
            minItems: 1
            type: array
          - type: 'null'
          description: The families to use. All when absent.
          title: Families
        candidates:
          anyOf:
          - items:
              additionalProperties:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: object
            maxItems: 200
            minItems: 1
            type: array
          - type: 'null'
          description: 'The only candidates to fit: `hyperparameters` objects, as `result.weights` gives
            them. Each needs a `family`.'
          title: Candidates
        candidate_columns:
          anyOf:
          - items:
              type: string
            maxItems: 64
            type: array
          - type: 'null'
          description: 'Columns of out-of-fold predictions from your own models: numbers, the positive
            class''s probability, or the prefix of `NAME_LABEL` columns. They form the family `external`,
            and must be sent at prediction.'
          title: Candidate Columns
        monotone:
          anyOf:
          - additionalProperties:
              enum:
              - -1
              - 0
              - 1
              type: integer
            type: object
          - type: 'null'
          description: By column, 1 if the value or the positive class's probability may only rise with
            it, and -1 if it may only fall.
          title: Monotone
      required:
      - name
      title: AutoMethod
      type: object
    BatchRequest:
      additionalProperties: false
      description: Predictions for every row of a stored table.
      examples:
      - coverage: 0.8
        dataset_id: DATASET_ID
      properties:
        coverage:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - type: 'null'
          description: Adds prediction sets or intervals with this coverage.
          title: Coverage
        by_class:
          anyOf:
          - type: boolean
          - type: 'null'
          description: Whether sets reach the coverage within each class. By default, they do so in every
            class that has enough calibration rows.
          title: By Class
        threshold:
          anyOf:
          - maximum: 1
            minimum: 0
            type: number
          - type: 'null'
          description: For two classes, the minimum probability that predicts the positive class.
          title: Threshold
        explain:
          description: 'Adds each column''s contribution to each prediction. Default: `false`.'
          title: Explain
          type: boolean
        dataset_id:
          description: The table. Its columns are matched by name.
          pattern: ^[A-Za-z0-9._-]{1,64}$
          title: Dataset Id
          type: string
        keep:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Input columns to copy into the output, such as an id.
          title: Keep
        row_numbers:
          description: 'Adds the column `row` to the CSV file. `keep` implies it. Default: `false`.'
          title: Row Numbers
          type: boolean
        output_url:
          anyOf:
          - maxLength: 2000
            type: string
          - type: 'null'
          description: '`s3://BUCKET/KEY` that also receives the file: Parquet if it ends with `.parquet`,
            and otherwise CSV. The operator must allow its prefix.'
          title: Output Url
        tags:
          anyOf:
          - additionalProperties:
              maxLength: 1000
              type: string
            maxProperties: 64
            propertyNames:
              maxLength: 128
              minLength: 1
            type: object
          - type: 'null'
          description: Your own labels, as strings by key. Lists filter by them.
          title: Tags
        webhook_url:
          anyOf:
          - maxLength: 2000
            type: string
          - type: 'null'
          description: Receives the finished job in a POST. The operator must allow its host.
          title: Webhook Url
      required:
      - dataset_id
      title: BatchRequest
      type: object
    BesovMethod:
      additionalProperties: false
      description: Hinge loss with a wavelet Besov norm, for sharp local changes along a few columns.
      properties:
        name:
          const: besov
          description: The method's name.
          title: Name
          type: string
        basis:
          description: '`daubechies` is the thesis''s tensor basis, for a few columns. `haar` and `hat`
            use single columns and screened pairs. `auto` chooses by validation. Default: `"auto"`.'
          enum:
          - auto
          - daubechies
          - haar
          - hat
          title: Basis
          type: string
        smoothness:
          description: 'gamma = s - d/p. Each finer level is penalised 2^gamma times more. Default: `0.5`.'
          exclusiveMinimum: 0
          maximum: 4
          title: Smoothness
          type: number
        p:
          description: 'The norm within a level; 1 gives a sparse model. Default: `1.0`.'
          maximum: 2
          minimum: 1
          title: P
          type: number
        q:
          description: 'The norm across levels; must be 1 when `p` is 1. Default: `1.0`.'
          maximum: 2
          minimum: 1
          title: Q
          type: number
        penalty:
          description: 'The Besov norm, or twice its square. Default: `"linear"`.'
          enum:
          - linear
          - squared
          title: Penalty
          type: string
        order:
          description: 'Vanishing moments of the Daubechies wavelet. Default: `2`.'
          maximum: 10
          minimum: 1
          title: Order
          type: integer
        levels:
          anyOf:
          - maximum: 12
            minimum: 1
            type: integer
          - type: 'null'
          description: Resolution levels. Set from the table's size when absent.
          title: Levels
        spins:
          anyOf:
          - maximum: 64
            minimum: 1
            type: integer
          - type: 'null'
          description: Fits to average, each on a shifted and stretched grid. When absent, 8, or 4 from
            16 classes up.
          title: Spins
        alphas:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            maxItems: 64
            minItems: 1
            type: array
          - type: 'null'
          description: Weights of the penalty against the mean hinge loss. When absent, a path that goes
            on for as long as validation improves.
          title: Alphas
      required:
      - name
      title: BesovMethod
      type: object
    Bound:
      properties:
        name:
          type: string
          title: Name
          description: A stable name.
        quantity:
          type: string
          title: Quantity
          description: What is bounded.
        value:
          anyOf:
          - type: number
          - type: 'null'
          title: Value
          description: The bound; null when its constants are unknown.
        confidence:
          anyOf:
          - type: number
          - type: 'null'
          title: Confidence
          description: Confidence level; null if in expectation.
        guarantee:
          type: string
          enum:
          - finite_sample
          - plug_in
          - up_to_constants
          title: Guarantee
          description: '`finite_sample` has explicit constants; `plug_in` puts estimates into a theorem;
            `up_to_constants` gives only terms.'
        applies_to:
          type: string
          enum:
          - served_model
          - validation_models
          - idealised_estimator
          title: Applies To
          description: The model that the bound is about.
        assumptions:
          items:
            $ref: '#/components/schemas/Assumption'
          type: array
          title: Assumptions
          description: Its conditions.
        terms:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          type: object
          title: Terms
          description: The quantities in its formula.
        vacuous:
          type: boolean
          title: Vacuous
          description: True if the bound is no tighter than a trivial one.
      type: object
      required:
      - name
      - quantity
      - value
      - confidence
      - guarantee
      - applies_to
      - assumptions
      - terms
      - vacuous
      title: Bound
      description: An upper bound and the type of its guarantee.
    ClassCoverage:
      properties:
        label:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          title: Label
          description: The true class.
        n_rows:
          type: integer
          title: N Rows
          description: Its number of validation rows.
        coverage:
          type: number
          title: Coverage
          description: The fraction of them whose 90% set contains it.
      type: object
      required:
      - label
      - n_rows
      - coverage
      title: ClassCoverage
    ColumnDrift:
      properties:
        name:
          type: string
          title: Name
          description: The column.
        drifted:
          type: boolean
          title: Drifted
          description: Whether it differs by more than chance explains.
        size:
          type: number
          title: Size
          description: The largest difference in the share of rows that some range or category holds,
            from 0 to 1. It is 0 for a column that has not drifted.
        change:
          anyOf:
          - type: string
          - type: 'null'
          title: Change
          description: That difference, in words.
      type: object
      required:
      - name
      - drifted
      - size
      title: ColumnDrift
      description: How one column compares with training.
    ColumnInfo:
      properties:
        name:
          type: string
          title: Name
          description: The column's name.
        type:
          type: string
          enum:
          - number
          - integer
          - boolean
          - date
          - time
          - duration
          - category
          - empty
          - nested
          - text
          title: Type
          description: The inferred type of its values.
        missing:
          type: integer
          title: Missing
          description: The number of cells that are empty or `N/A`, `?` or similar.
        reading:
          type: string
          title: Reading
          description: A description of how it was parsed, with any ambiguity.
      type: object
      required:
      - name
      - type
      - missing
      - reading
      title: ColumnInfo
      description: How one column was read.
    Comparison:
      properties:
        difference:
          $ref: '#/components/schemas/Estimate'
          description: The model's metric minus the reference's.
        verdict:
          type: string
          enum:
          - better
          - worse
          - undecided
          title: Verdict
          description: Refers to the model.
      type: object
      required:
      - difference
      - verdict
      title: Comparison
      description: A paired test of a model against a reference, on the same rows.
    Curve:
      properties:
        name:
          type: string
          title: Name
          description: A stable name.
        title:
          type: string
          title: Title
          description: A heading for display.
        x_label:
          type: string
          title: X Label
          description: What x measures.
        y_label:
          type: string
          title: Y Label
          description: What y measures.
        series:
          items:
            $ref: '#/components/schemas/Series'
          type: array
          title: Series
          description: The plotted data.
        style:
          type: string
          enum:
          - lines
          - points
          - bars
          title: Style
          description: 'How to draw it. Default: `"lines"`.'
        log_x:
          type: boolean
          title: Log X
          description: 'Whether x is best shown on a log scale. Default: `false`.'
        log_y:
          type: boolean
          title: Log Y
          description: 'Whether y is best shown on a log scale. Default: `false`.'
        chosen_x:
          anyOf:
          - type: number
          - type: 'null'
          title: Chosen X
          description: The x that the method chose.
      type: object
      required:
      - name
      - title
      - x_label
      - y_label
      - series
      title: Curve
      description: One plot.
    Dataset:
      properties:
        id:
          type: string
          title: Id
          description: The `dataset_id` to use in a job.
        created_at:
          type: string
          format: date-time
          title: Created At
          description: Upload time.
        n_rows:
          type: integer
          title: N Rows
          description: Number of rows, excluding the header.
        n_columns:
          type: integer
          title: N Columns
          description: Number of columns.
        n_bytes:
          type: integer
          title: N Bytes
          description: Storage size in bytes.
        filename:
          anyOf:
          - type: string
          - type: 'null'
          title: Filename
          description: The file's name, if one was given.
        sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Sha256
          description: The SHA-256 of the file, in hexadecimal.
        columns:
          items:
            $ref: '#/components/schemas/ColumnInfo'
          type: array
          title: Columns
          description: How each column was parsed.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: What the parser skipped or assumed.
      type: object
      required:
      - id
      - created_at
      - n_rows
      - n_columns
      - n_bytes
      - columns
      - notices
      title: Dataset
      description: A stored table, with its column types.
    DatasetPage:
      properties:
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Cursor of the next page; null on the last page.
        items:
          items:
            $ref: '#/components/schemas/DatasetSummary'
          type: array
          title: Items
          description: Newest first.
      type: object
      required:
      - next_cursor
      - items
      title: DatasetPage
      description: A page of data sets.
    DatasetSummary:
      properties:
        id:
          type: string
          title: Id
          description: The `dataset_id` to use in a job.
        created_at:
          type: string
          format: date-time
          title: Created At
          description: Upload time.
        n_rows:
          type: integer
          title: N Rows
          description: Number of rows, excluding the header.
        n_columns:
          type: integer
          title: N Columns
          description: Number of columns.
        n_bytes:
          type: integer
          title: N Bytes
          description: Storage size in bytes.
        filename:
          anyOf:
          - type: string
          - type: 'null'
          title: Filename
          description: The file's name, if one was given.
        sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Sha256
          description: The SHA-256 of the file, in hexadecimal.
      type: object
      required:
      - id
      - created_at
      - n_rows
      - n_columns
      - n_bytes
      title: DatasetSummary
      description: A stored table.
    Diagnostics:
      properties:
        risk_estimate:
          $ref: '#/components/schemas/Estimate'
          description: The job's metric on new rows of the highest-risk scenario, corrected for selection.
        scenario:
          anyOf:
          - type: string
            enum:
            - like_training
            - new_groups
            - later_rows
          - type: 'null'
          title: Scenario
          description: The scenario of `risk_estimate`.
        scenarios:
          items:
            $ref: '#/components/schemas/ScenarioEstimate'
          type: array
          title: Scenarios
          description: 'The estimate for each requested or detected kind of new row. Default: `[]`.'
        baseline:
          type: number
          title: Baseline
          description: The job's metric for the best constant prediction, or for a forecast that of the
            seasonal naive forecast.
        estimates:
          items:
            $ref: '#/components/schemas/Estimate'
          type: array
          title: Estimates
          description: 'Every metric that applies to the task. Default: `[]`.'
        operating_points:
          anyOf:
          - items:
              $ref: '#/components/schemas/OperatingPoint'
            type: array
          - type: 'null'
          title: Operating Points
          description: For two classes, precision and recall at several thresholds.
        metrics:
          $ref: '#/components/schemas/Metrics'
          description: Other metrics, from the same out-of-fold predictions.
        oracle:
          $ref: '#/components/schemas/Oracle'
        bounds:
          items:
            $ref: '#/components/schemas/Bound'
          type: array
          title: Bounds
          description: Upper bounds, each with its type of guarantee.
        curves:
          items:
            $ref: '#/components/schemas/Curve'
          type: array
          title: Curves
          description: Named series for plotting.
        coverage_by_class:
          anyOf:
          - items:
              $ref: '#/components/schemas/ClassCoverage'
            type: array
          - type: 'null'
          title: Coverage By Class
          description: The coverage of 90% prediction sets in each class.
        segments:
          items:
            $ref: '#/components/schemas/Segment'
          type: array
          title: Segments
          description: 'The error by each of `segment_columns`. Default: `[]`.'
        forecast:
          anyOf:
          - $ref: '#/components/schemas/ForecastDiagnostics'
          - type: 'null'
          description: For time series.
      type: object
      required:
      - risk_estimate
      - baseline
      - metrics
      - oracle
      - bounds
      - curves
      title: Diagnostics
    Drift:
      properties:
        drifted:
          type: boolean
          title: Drifted
          description: Whether any column has drifted. Rows that are drawn like the training rows raise
            it in at most 5% of tables, whatever their width.
        n_rows:
          type: integer
          title: N Rows
          description: The table's rows.
        columns:
          items:
            $ref: '#/components/schemas/ColumnDrift'
          type: array
          title: Columns
          description: Each column that the model uses, worst first.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: Unseen categories, imputed cells and the like.
        model_id:
          type: string
          title: Model Id
          description: The model whose training rows they were tested against.
      type: object
      required:
      - drifted
      - n_rows
      - columns
      - notices
      - model_id
      title: Drift
      description: A test of whether rows have drifted from a model's training rows.
    DyadicMethod:
      additionalProperties: false
      description: 'A short list of rules that a person can read: the optimal dyadic partition.'
      properties:
        name:
          const: dyadic
          description: The method's name.
          title: Name
          type: string
        cuts:
          description: 'Whether a number is split at the middle of its range or at its median. `auto`
            chooses by validation. Default: `"auto"`.'
          enum:
          - auto
          - range
          - ranks
          title: Cuts
          type: string
        depth:
          anyOf:
          - maximum: 8
            minimum: 1
            type: integer
          - type: 'null'
          description: The maximum bisections of one column. When absent, 8; from 4 classes up, validation
            tries 1 and 2 as well.
          title: Depth
        max_rules:
          description: 'The model has at most this many rules. Default: `500`.'
          maximum: 4096
          minimum: 2
          title: Max Rules
          type: integer
        penalties:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            maxItems: 64
            minItems: 1
            type: array
          - type: 'null'
          description: The penalty per cell, in misclassified training rows. When absent, 16 values from
            0.7 to a quarter of the rows.
          title: Penalties
      required:
      - name
      title: DyadicMethod
      type: object
    Estimate:
      properties:
        metric:
          type: string
          title: Metric
          description: What is estimated, such as `error_rate` or `rmse`.
        value:
          type: number
          title: Value
          description: The estimate.
        low:
          type: number
          title: Low
          description: Lower end of the interval.
        high:
          anyOf:
          - type: number
          - type: 'null'
          title: High
          description: Upper end of the interval; null if the data support no finite one.
      type: object
      required:
      - metric
      - value
      - low
      - high
      title: Estimate
      description: An estimate with an interval at the job's confidence level.
    EvaluateRequest:
      additionalProperties: false
      description: Set `X` and `y`, or `records` that include the target.
      examples:
      - X:
        - - 4.2
          - red
        - - 5.7
          - blue
        y:
        - 'no'
        - 'yes'
      properties:
        X:
          anyOf:
          - items:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: array
            type: array
          - type: 'null'
          description: Rows, with values in training column order.
          title: X
        records:
          anyOf:
          - items:
              additionalProperties:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: object
            type: array
          - type: 'null'
          description: Rows as objects, matched by column name. Extra names are ignored.
          title: Records
        y:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
              - type: 'null'
            type: array
          - type: 'null'
          description: The true target of each row.
          title: Y
      title: EvaluateRequest
      type: object
    Evaluation:
      properties:
        n_rows:
          type: integer
          title: N Rows
          description: Labelled rows that were scored.
        n_training_rows:
          type: integer
          title: N Training Rows
          description: 'Rows left out because they repeat training rows. Default: `0`.'
        risk_estimate:
          $ref: '#/components/schemas/Estimate'
          description: The model's error on the scored rows.
        baseline:
          type: number
          title: Baseline
          description: The same for the best constant prediction.
        estimates:
          items:
            $ref: '#/components/schemas/Estimate'
          type: array
          title: Estimates
          description: 'Every metric that applies to the task. Default: `[]`.'
        comparison:
          anyOf:
          - $ref: '#/components/schemas/Comparison'
          - type: 'null'
          description: With `against` or `against_column`.
        metrics:
          $ref: '#/components/schemas/Metrics'
          description: Other metrics.
        segments:
          items:
            $ref: '#/components/schemas/Segment'
          type: array
          title: Segments
          description: 'The error by each column of `by`. Default: `[]`.'
        bounds:
          items:
            $ref: '#/components/schemas/Bound'
          type: array
          title: Bounds
          description: The `holdout` bound on the served model.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: What was dropped or imputed.
        model_id:
          type: string
          title: Model Id
          description: The model that was scored.
        against_model_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Against Model Id
          description: The model that `against` resolved to.
      type: object
      required:
      - n_rows
      - risk_estimate
      - baseline
      - metrics
      - bounds
      - notices
      - model_id
      title: Evaluation
      description: A model's score on labelled rows.
    Fault:
      properties:
        pointer:
          type: string
          title: Pointer
          description: A JSON pointer into the body, or `/NAME` for a query parameter or header.
        detail:
          type: string
          title: Detail
          description: The error message.
      type: object
      required:
      - pointer
      - detail
      title: Fault
      description: A validation error in one field of a request.
    Forecast:
      properties:
        forecasts:
          items:
            $ref: '#/components/schemas/ForecastPoint'
          type: array
          title: Forecasts
          description: Ordered by series, and then by step.
        coverage:
          type: number
          title: Coverage
          description: How often an interval contains the true value.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: Imputed covariates, and steps past the horizon.
        model_id:
          type: string
          title: Model Id
          description: The model that made the forecasts.
      type: object
      required:
      - forecasts
      - coverage
      - notices
      - model_id
      title: Forecast
      description: A model's forecasts.
    ForecastDiagnostics:
      properties:
        frequency:
          type: string
          title: Frequency
          description: Such as `daily`, `business daily` or `every 15 minutes`.
        season_length:
          type: integer
          title: Season Length
          description: The periods in the shortest cycle, or 1.
        horizon:
          type: integer
          title: Horizon
          description: How many periods ahead `risk_estimate` holds.
        time_column:
          type: string
          title: Time Column
          description: The column that holds the periods.
        series_columns:
          items:
            type: string
          type: array
          title: Series Columns
          description: The columns that identify a series.
        future_columns:
          items:
            type: string
          type: array
          title: Future Columns
          description: The covariates that a forecast needs ahead.
        n_series:
          type: integer
          title: N Series
          description: The number of series.
        backtest_windows:
          type: integer
          title: Backtest Windows
          description: The number of backtests, each with its own fit.
        by_step:
          items:
            $ref: '#/components/schemas/StepValue'
          type: array
          title: By Step
          description: The error at each step ahead.
        examples:
          items:
            $ref: '#/components/schemas/SeriesExample'
          type: array
          title: Examples
          description: A large, a median and a small series.
      type: object
      required:
      - frequency
      - season_length
      - horizon
      - time_column
      - series_columns
      - future_columns
      - n_series
      - backtest_windows
      - by_step
      - examples
      title: ForecastDiagnostics
    ForecastPoint:
      properties:
        series:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          type: object
          title: Series
          description: The value of each key column.
        time:
          anyOf:
          - type: string
          - type: integer
          title: Time
          description: In ISO 8601, or the table's period number.
        step:
          type: integer
          title: Step
          description: Periods after the series' history, from 1.
        prediction:
          type: number
          title: Prediction
          description: The forecast.
        low:
          type: number
          title: Low
          description: Lower end of the prediction interval.
        high:
          type: number
          title: High
          description: Upper end of the prediction interval.
      type: object
      required:
      - series
      - time
      - step
      - prediction
      - low
      - high
      title: ForecastPoint
    Health:
      properties:
        status:
          type: string
          title: Status
          description: '`ok` when alive, `ready` when it can also run jobs.'
      type: object
      required:
      - status
      title: Health
      description: The result of a health check.
    InferenceError:
      properties:
        error:
          type: string
          title: Error
          description: The cause and the remedy.
      type: object
      required:
      - error
      title: InferenceError
      description: Why a request under /v2 failed.
    InferenceRequest:
      description: Rows to predict.
      examples:
      - inputs:
        - data:
          - 5.0
          datatype: FP64
          name: length
          shape:
          - 1
        - data:
          - red
          datatype: BYTES
          name: colour
          shape:
          - 1
      properties:
        id:
          anyOf:
          - type: string
          - type: 'null'
          description: Echoed in the response.
          title: Id
        parameters:
          anyOf:
          - $ref: '#/components/schemas/InputParameters'
          - type: 'null'
          description: The default for all inputs.
        inputs:
          description: One tensor for each column, by name, or one matrix in training order.
          items:
            $ref: '#/components/schemas/InputTensor'
          minItems: 1
          title: Inputs
          type: array
        outputs:
          anyOf:
          - items:
              $ref: '#/components/schemas/WantedOutput'
            type: array
          - type: 'null'
          description: Defaults to all outputs.
          title: Outputs
      required:
      - inputs
      title: InferenceRequest
      type: object
    InferenceResponse:
      properties:
        model_name:
          type: string
          title: Model Name
          description: The model id or name in the request path.
        model_version:
          type: string
          title: Model Version
          description: The id of the model that made the predictions.
        id:
          anyOf:
          - type: string
          - type: 'null'
          title: Id
          description: The request's `id`.
        parameters:
          additionalProperties:
            type: string
          type: object
          title: Parameters
          description: Notice messages by code.
        outputs:
          items:
            $ref: '#/components/schemas/Tensor'
          type: array
          title: Outputs
          description: '`probabilities` follow the model''s `classes`.'
      type: object
      required:
      - model_name
      - model_version
      - parameters
      - outputs
      title: InferenceResponse
      description: The predictions.
    InlineData:
      additionalProperties: false
      description: Training rows sent with the job.
      properties:
        X:
          description: The rows, all of one length; null is a missing value.
          items:
            items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
              - type: 'null'
            type: array
          title: X
          type: array
        y:
          description: The target of each row.
          items:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          title: Y
          type: array
        feature_names:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Column names. Defaults to x0, x1 and so on.
          title: Feature Names
      required:
      - X
      - y
      title: InlineData
      type: object
    InputParameters:
      description: MLServer's parameters of an input. Others are ignored.
      properties:
        content_type:
          anyOf:
          - enum:
            - base64
            - datetime
            - np
            - pd
            - str
            type: string
          - type: 'null'
          description: '`base64` decodes each value to UTF-8 text. The others change nothing.'
          title: Content Type
      title: InputParameters
      type: object
    InputTensor:
      description: A column, or a matrix of rows.
      properties:
        name:
          description: The name of a column or an output.
          title: Name
          type: string
        datatype:
          description: Such as `FP64`, `INT64`, `BOOL`, or `BYTES` for text.
          title: Datatype
          type: string
        shape:
          description: Rows, or rows and columns.
          items:
            minimum: 0
            type: integer
          maxItems: 2
          minItems: 1
          title: Shape
          type: array
        data:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
              - type: 'null'
            type: array
          - items:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: array
            type: array
          description: In row-major order; null is a missing value.
          title: Data
        parameters:
          anyOf:
          - $ref: '#/components/schemas/InputParameters'
          - type: 'null'
          description: The encoding of `data`.
      required:
      - name
      - datatype
      - shape
      - data
      title: InputTensor
      type: object
    Job:
      properties:
        id:
          type: string
          title: Id
          description: The job's id.
        status:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - canceled
          title: Status
          description: '`succeeded`, `failed` and `canceled` are final.'
        kind:
          type: string
          enum:
          - fit
          - predict
          title: Kind
          description: Whether it fits a model or uses one.
        method:
          type: string
          title: Method
          description: The method's name.
        dataset_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset Id
          description: Its data set; null for inline rows.
        model_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Id
          description: The model that it uses, or that it has fitted.
        target:
          anyOf:
          - type: string
          - type: 'null'
          title: Target
          description: The column that the model predicts.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
          description: The name that the job was given for its model.
        risk_estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: The score, once a fit has succeeded.
        report_url:
          anyOf:
          - type: string
          - type: 'null'
          title: Report Url
          description: The report path of a succeeded fit.
        progress:
          $ref: '#/components/schemas/Progress'
          description: The job's progress.
        attempts:
          type: integer
          title: Attempts
          description: Attempts started; more than 1 if a process died.
        created_at:
          type: string
          format: date-time
          title: Created At
          description: Submission time.
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Started At
          description: Start time of the last attempt.
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Finished At
          description: Time of the final status.
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
          description: Why it failed.
        tags:
          additionalProperties:
            type: string
          type: object
          title: Tags
          description: 'The job''s `tags`. Default: `{}`.'
        filename:
          anyOf:
          - type: string
          - type: 'null'
          title: Filename
          description: The data set's `filename`.
        n_rows:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Rows
          description: Number of rows in the job's table.
        dataset_sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset Sha256
          description: The SHA-256 of the table's file, or of the parsed inline rows.
        riskhull_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Riskhull Version
          description: The version that ran the job.
        request:
          anyOf:
          - additionalProperties: true
            type: object
          - type: 'null'
          title: Request
          description: Every job, method and read option, with the value that was used.
        result:
          anyOf:
          - $ref: '#/components/schemas/JobResult'
          - type: 'null'
          description: Present once a fit has succeeded.
        predictions:
          anyOf:
          - $ref: '#/components/schemas/PredictionFile'
          - type: 'null'
          description: Present once a prediction job has succeeded.
      type: object
      required:
      - id
      - status
      - kind
      - method
      - dataset_id
      - model_id
      - progress
      - attempts
      - created_at
      - started_at
      - finished_at
      - error
      - result
      - predictions
      title: Job
      description: A job. Responses, events and webhooks all carry this object.
    JobPage:
      properties:
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Cursor of the next page; null on the last page.
        items:
          items:
            $ref: '#/components/schemas/JobSummary'
          type: array
          title: Items
          description: Newest first.
      type: object
      required:
      - next_cursor
      - items
      title: JobPage
      description: A page of jobs.
    JobRequest:
      additionalProperties: false
      description: Set either `data`, or `dataset_id` with `target`.
      examples:
      - data:
          X:
          - - 4.0
            - red
          - - 4.1
            - blue
          - - 4.2
            - null
          - - 4.3
            - red
          - - 4.4
            - blue
          - - 4.5
            - null
          - - 4.6
            - red
          - - 4.7
            - blue
          - - 4.8
            - null
          - - 4.9
            - red
          - - 5.0
            - blue
          - - 5.1
            - null
          - - 5.2
            - red
          - - 5.3
            - blue
          - - 5.4
            - null
          - - 5.5
            - red
          - - 5.6
            - blue
          - - 5.7
            - null
          - - 5.8
            - red
          - - 5.9
            - blue
          feature_names:
          - length
          - colour
          y:
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'no'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
          - 'yes'
        seed: 0
      properties:
        task:
          anyOf:
          - enum:
            - classification
            - regression
            type: string
          - type: 'null'
          description: Inferred from the target, and reported, when absent.
          title: Task
        seed:
          description: 'The same request and seed give the same result. Default: `0`.'
          exclusiveMaximum: 9223372036854775808
          minimum: 0
          title: Seed
          type: integer
        confidence:
          description: 'Confidence level of every interval and bound. Default: `0.95`.'
          maximum: 0.9999
          minimum: 0.5
          title: Confidence
          type: number
        holdout:
          anyOf:
          - maximum: 0.9
            minimum: 0
            type: number
          - type: 'null'
          description: Fraction of rows excluded from all fitting, to certify the model. When absent,
            10% of a table of 5,000 rows or more, up to 5,000 rows. 0 disables it.
          title: Holdout
        validation:
          description: '`random` says that new rows are drawn like the table''s, and turns off the search
            for groups and time. Default: `"inferred"`.'
          enum:
          - inferred
          - random
          title: Validation
          type: string
        metric:
          anyOf:
          - enum:
            - error_rate
            - balanced_accuracy
            - log_loss
            - auc
            - average_precision
            - f1
            - cost
            - rmse
            - mae
            - rmsle
            - poisson_deviance
            - tweedie_deviance
            - pinball
            - wape
            - mase
            type: string
          - type: 'null'
          description: 'What to select by and report: `error_rate` or `rmse` when absent.'
          title: Metric
        positive_class:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          description: The positive class for `average_precision`, `f1` and thresholds. The rarer of two
            when absent.
          title: Positive Class
        costs:
          anyOf:
          - additionalProperties:
              additionalProperties:
                maximum: 1000000000000.0
                minimum: 0
                type: number
              type: object
            type: object
          - type: 'null'
          description: Misclassification costs, by true and then by predicted label. Other errors cost
            1. Implies the metric `cost`.
          title: Costs
        quantile:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - type: 'null'
          description: Predict this quantile of the target. Implies the metric `pinball`.
          title: Quantile
        tweedie_power:
          anyOf:
          - maximum: 2
            minimum: 1
            type: number
          - type: 'null'
          description: 'The variance power of `tweedie_deviance`: 1.5 when absent.'
          title: Tweedie Power
        time_budget_s:
          anyOf:
          - exclusiveMinimum: 0
            maximum: 86400
            type: number
          - type: 'null'
          description: Return the best complete model within this many seconds.
          title: Time Budget S
        standardize:
          anyOf:
          - type: boolean
          - type: 'null'
          description: False uses numeric columns as they are. True when absent, except under the `thesis`
            preset.
          title: Standardize
        ignore:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Columns to leave out.
          title: Ignore
        categorical:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Columns to read as categories, whatever their type.
          title: Categorical
        text:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Columns to read as free text. Inferred when absent.
          title: Text
        weight_column:
          anyOf:
          - type: string
          - type: 'null'
          description: A column of non-negative row weights.
          title: Weight Column
        class_weight:
          anyOf:
          - const: balanced
            type: string
          - additionalProperties:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            type: object
          - type: 'null'
          description: '`balanced`, or a weight for each label. It changes decisions, and not probabilities.'
          title: Class Weight
        group_column:
          anyOf:
          - type: string
          - type: 'null'
          description: Rows that share a value here stay on one side of each split.
          title: Group Column
        time_column:
          anyOf:
          - type: string
          - type: 'null'
          description: Validate only on rows that come later in this column.
          title: Time Column
        fold_column:
          anyOf:
          - type: string
          - type: 'null'
          description: Each row's own validation fold, of 2 to 20.
          title: Fold Column
        holdout_column:
          anyOf:
          - type: string
          - type: 'null'
          description: True marks your own test rows, which become the holdout.
          title: Holdout Column
        exposure_column:
          anyOf:
          - type: string
          - type: 'null'
          description: The prediction is this positive value times a rate. Implies the metric `poisson_deviance`
            unless another is given.
          title: Exposure Column
        segment_columns:
          anyOf:
          - items:
              type: string
            maxItems: 20
            type: array
          - type: 'null'
          description: Columns by which to report the error. They are features too, unless named in `ignore`.
          title: Segment Columns
        repeated_rows:
          anyOf:
          - enum:
            - independent
            - grouped
            type: string
          - type: 'null'
          description: Whether duplicate rows are independent draws, or must share a fold. Inferred, and
            reported, when absent.
          title: Repeated Rows
        series_column:
          anyOf:
          - items:
              type: string
            type: array
          - type: string
          - type: 'null'
          description: The column or columns that identify a time series. Inferred by default.
          title: Series Column
        horizon:
          anyOf:
          - maximum: 1000
            minimum: 1
            type: integer
          - type: 'null'
          description: How many periods ahead a forecast is selected and validated for. The default depends
            on the frequency.
          title: Horizon
        past_columns:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          description: Covariates of a forecast that are not known ahead. Only their history is used.
          title: Past Columns
        tags:
          anyOf:
          - additionalProperties:
              maxLength: 1000
              type: string
            maxProperties: 64
            propertyNames:
              maxLength: 128
              minLength: 1
            type: object
          - type: 'null'
          description: Your own labels, as strings by key. Lists filter by them.
          title: Tags
        name:
          anyOf:
          - type: string
          - type: 'null'
          description: A name to assign to the model on success.
          title: Name
        promote:
          anyOf:
          - enum:
            - always
            - if_better
            type: string
          - type: 'null'
          description: '`always`, or `if_better` to reassign the name only if the new model wins a paired
            test. Defaults to `always`.'
          title: Promote
        webhook_url:
          anyOf:
          - maxLength: 2000
            type: string
          - type: 'null'
          description: Receives the finished job in a POST. The operator must allow its host.
          title: Webhook Url
        data:
          anyOf:
          - $ref: '#/components/schemas/InlineData'
          - type: 'null'
          description: The training rows.
        dataset_id:
          anyOf:
          - pattern: ^[A-Za-z0-9._-]{1,64}$
            type: string
          - type: 'null'
          description: A stored table to train on.
          title: Dataset Id
        target:
          anyOf:
          - type: string
          - type: 'null'
          description: The data set's column to predict.
          title: Target
        method:
          description: The method and its options. Defaults to `auto`.
          discriminator:
            mapping:
              aggregation: '#/components/schemas/AggregationMethod'
              auto: '#/components/schemas/AutoMethod'
              besov: '#/components/schemas/BesovMethod'
              dyadic: '#/components/schemas/DyadicMethod'
              rhm: '#/components/schemas/RhmMethod'
              robust_ridge: '#/components/schemas/RobustRidgeMethod'
            propertyName: name
          oneOf:
          - $ref: '#/components/schemas/AutoMethod'
          - $ref: '#/components/schemas/AggregationMethod'
          - $ref: '#/components/schemas/BesovMethod'
          - $ref: '#/components/schemas/DyadicMethod'
          - $ref: '#/components/schemas/RhmMethod'
          - $ref: '#/components/schemas/RobustRidgeMethod'
          title: Method
        methods:
          anyOf:
          - items:
              discriminator:
                mapping:
                  aggregation: '#/components/schemas/AggregationMethod'
                  auto: '#/components/schemas/AutoMethod'
                  besov: '#/components/schemas/BesovMethod'
                  dyadic: '#/components/schemas/DyadicMethod'
                  rhm: '#/components/schemas/RhmMethod'
                  robust_ridge: '#/components/schemas/RobustRidgeMethod'
                propertyName: name
              oneOf:
              - $ref: '#/components/schemas/AutoMethod'
              - $ref: '#/components/schemas/AggregationMethod'
              - $ref: '#/components/schemas/BesovMethod'
              - $ref: '#/components/schemas/DyadicMethod'
              - $ref: '#/components/schemas/RhmMethod'
              - $ref: '#/components/schemas/RobustRidgeMethod'
            maxItems: 12
            minItems: 1
            type: array
          - type: 'null'
          description: Methods to compare, instead of `method`. The best is served.
          title: Methods
      title: JobRequest
      type: object
    JobResult:
      properties:
        task:
          type: string
          enum:
          - classification
          - regression
          title: Task
          description: The task, as given or inferred.
        method:
          type: string
          title: Method
          description: The method's name.
        n_rows:
          type: integer
          title: N Rows
          description: Rows used for fitting and validation.
        n_sealed_rows:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Sealed Rows
          description: Holdout rows, which were excluded from fitting to certify the model.
        confidence:
          type: number
          title: Confidence
          description: The confidence level of every interval and bound.
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - type: 'null'
          title: Classes
          description: The labels, for classification.
        repeated_rows:
          type: string
          enum:
          - independent
          - grouped
          title: Repeated Rows
          description: How duplicate rows were treated, as given or inferred.
        hyperparameters:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          type: object
          title: Hyperparameters
          description: Of the highest-weight candidate.
        n_candidates:
          type: integer
          title: N Candidates
          description: Candidates considered, pruned ones included.
        weights:
          items:
            $ref: '#/components/schemas/WeightedCandidate'
          type: array
          title: Weights
          description: The candidates in the served model, by decreasing weight. Weights sum to 1.
        families:
          anyOf:
          - items:
              $ref: '#/components/schemas/Share'
            type: array
          - type: 'null'
          title: Families
          description: Weight by family of candidates.
        columns:
          anyOf:
          - items:
              $ref: '#/components/schemas/Share'
            type: array
          - type: 'null'
          title: Columns
          description: How much the model's squared error rises when each column is permuted, largest
            first. Columns without a significant effect are omitted.
        coefficients:
          anyOf:
          - additionalProperties:
              type: number
            type: object
          - type: 'null'
          title: Coefficients
          description: A linear model's coefficients by feature name, in the table's units.
        intercept:
          anyOf:
          - type: number
          - type: 'null'
          title: Intercept
          description: A linear model's intercept.
        shape_functions:
          anyOf:
          - items:
              $ref: '#/components/schemas/ShapeFunction'
            type: array
          - type: 'null'
          title: Shape Functions
          description: Each column's effect, if all members are linear or additive.
        shape_link:
          anyOf:
          - $ref: '#/components/schemas/ShapeLink'
          - type: 'null'
          description: How those effects give a prediction.
        rules:
          anyOf:
          - items:
              $ref: '#/components/schemas/Rule'
            type: array
          - type: 'null'
          title: Rules
          description: A `dyadic` model, in full.
        leaderboard:
          anyOf:
          - items:
              $ref: '#/components/schemas/LeaderboardEntry'
            type: array
          - type: 'null'
          title: Leaderboard
          description: When several methods were compared, each of them, best first.
        details:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          type: object
          title: Details
          description: Method-specific values, such as the duality gap.
        diagnostics:
          $ref: '#/components/schemas/Diagnostics'
          description: Risk estimates, bounds and curves.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: What was dropped, imputed or inferred.
        model_id:
          type: string
          title: Model Id
          description: The model to predict with.
        timing:
          $ref: '#/components/schemas/Timing'
          description: Queue time and run time.
        promotion:
          anyOf:
          - $ref: '#/components/schemas/NameDecision'
          - type: 'null'
          description: Present if the job had a `name`.
      type: object
      required:
      - task
      - method
      - n_rows
      - confidence
      - repeated_rows
      - hyperparameters
      - n_candidates
      - weights
      - details
      - diagnostics
      - notices
      - model_id
      - timing
      title: JobResult
      description: The selected model and its estimated performance.
    JobSummary:
      properties:
        id:
          type: string
          title: Id
          description: The job's id.
        status:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - canceled
          title: Status
          description: '`succeeded`, `failed` and `canceled` are final.'
        kind:
          type: string
          enum:
          - fit
          - predict
          title: Kind
          description: Whether it fits a model or uses one.
        method:
          type: string
          title: Method
          description: The method's name.
        dataset_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset Id
          description: Its data set; null for inline rows.
        model_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Id
          description: The model that it uses, or that it has fitted.
        target:
          anyOf:
          - type: string
          - type: 'null'
          title: Target
          description: The column that the model predicts.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
          description: The name that the job was given for its model.
        risk_estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: The score, once a fit has succeeded.
        report_url:
          anyOf:
          - type: string
          - type: 'null'
          title: Report Url
          description: The report path of a succeeded fit.
        progress:
          $ref: '#/components/schemas/Progress'
          description: The job's progress.
        attempts:
          type: integer
          title: Attempts
          description: Attempts started; more than 1 if a process died.
        created_at:
          type: string
          format: date-time
          title: Created At
          description: Submission time.
        started_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Started At
          description: Start time of the last attempt.
        finished_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Finished At
          description: Time of the final status.
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
          description: Why it failed.
        tags:
          additionalProperties:
            type: string
          type: object
          title: Tags
          description: 'The job''s `tags`. Default: `{}`.'
        filename:
          anyOf:
          - type: string
          - type: 'null'
          title: Filename
          description: The data set's `filename`.
        n_rows:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Rows
          description: Number of rows in the job's table.
        dataset_sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset Sha256
          description: The SHA-256 of the table's file, or of the parsed inline rows.
        riskhull_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Riskhull Version
          description: The version that ran the job.
      type: object
      required:
      - id
      - status
      - kind
      - method
      - dataset_id
      - model_id
      - progress
      - attempts
      - created_at
      - started_at
      - finished_at
      - error
      title: JobSummary
      description: A job, without its result.
    LeaderboardEntry:
      properties:
        method:
          type: string
          title: Method
          description: Its name.
        options:
          additionalProperties: true
          type: object
          title: Options
          description: Its method-specific options.
        risk_estimate:
          $ref: '#/components/schemas/Estimate'
          description: The job's metric, on the shared validation rows.
        comparison_estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: 'The metric that ranks the methods: the job''s, or `log_loss` for classes when
            no option names a metric.'
        difference:
          $ref: '#/components/schemas/Estimate'
          description: That metric minus the best method's, on the same rows. The interval allows for
            the number of methods compared.
        verdict:
          anyOf:
          - type: string
            enum:
            - best
            - no_worse
            - undecided
            - worse
          - type: 'null'
          title: Verdict
          description: '`worse` if that interval excludes 0. Otherwise `no_worse` if it excludes a loss
            10% above the best method''s, and else `undecided`.'
        tied_with_best:
          type: boolean
          title: Tied With Best
          description: Whether the difference is neither significant nor above 10% of the best loss.
        fit_s:
          type: number
          title: Fit S
          description: Its fitting time in seconds.
      type: object
      required:
      - method
      - options
      - risk_estimate
      - difference
      - tied_with_best
      - fit_s
      title: LeaderboardEntry
      description: One of the methods that were compared.
    MethodInfo:
      properties:
        name:
          type: string
          title: Name
          description: The value for `method.name` in a job.
        description:
          type: string
          title: Description
          description: A summary of the method.
        default:
          type: boolean
          title: Default
          description: Whether it is the default method.
        tasks:
          items:
            type: string
            enum:
            - classification
            - regression
          type: array
          title: Tasks
          description: The supported tasks.
        options:
          additionalProperties: true
          type: object
          title: Options
          description: The JSON Schema of each of its options.
        defaults:
          additionalProperties: true
          type: object
          title: Defaults
          description: The default value of each option.
      type: object
      required:
      - name
      - description
      - default
      - tasks
      - options
      - defaults
      title: MethodInfo
      description: A fitting method.
    MethodList:
      properties:
        items:
          items:
            $ref: '#/components/schemas/MethodInfo'
          type: array
          title: Items
          description: The methods.
      type: object
      required:
      - items
      title: MethodList
      description: All fitting methods.
    Metrics:
      properties:
        balanced_accuracy:
          anyOf:
          - type: number
          - type: 'null'
          title: Balanced Accuracy
          description: Mean recall over the classes.
        auc:
          anyOf:
          - type: number
          - type: 'null'
          title: Auc
          description: Area under the ROC curve, one-vs-rest.
        log_loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Log Loss
          description: Mean negative log-likelihood of the labels.
        confusion_matrix:
          anyOf:
          - items:
              items:
                type: number
              type: array
            type: array
          - type: 'null'
          title: Confusion Matrix
          description: Row counts by true class (rows) and predicted class (columns).
        mae:
          anyOf:
          - type: number
          - type: 'null'
          title: Mae
          description: Mean absolute error.
        r2:
          anyOf:
          - type: number
          - type: 'null'
          title: R2
          description: Fraction of the target's variance explained.
        median_absolute_error:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: Its interval holds under heavy tails too.
      type: object
      title: Metrics
      description: Standard metrics. Those that do not apply to the task are null.
    ModelInfo:
      properties:
        id:
          type: string
          title: Id
          description: The model's id.
        created_at:
          type: string
          format: date-time
          title: Created At
          description: Creation time.
        job_id:
          type: string
          title: Job Id
          description: The job that holds its diagnostics.
        method:
          type: string
          title: Method
          description: The method's name.
        task:
          type: string
          enum:
          - classification
          - regression
          title: Task
          description: Classification or regression.
        n_bytes:
          type: integer
          title: N Bytes
          description: Size of the model file in bytes.
        target:
          anyOf:
          - type: string
          - type: 'null'
          title: Target
          description: The name of the target column.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
          description: The latest of `names`.
        names:
          items:
            type: string
          type: array
          title: Names
          description: 'The names currently assigned to it. Default: `[]`.'
        risk_estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: Estimated score on new rows.
        report_url:
          anyOf:
          - type: string
          - type: 'null'
          title: Report Url
          description: Report path; null if the job is deleted.
        tags:
          additionalProperties:
            type: string
          type: object
          title: Tags
          description: 'The job''s `tags`. Default: `{}`.'
        filename:
          anyOf:
          - type: string
          - type: 'null'
          title: Filename
          description: The data set's `filename`.
        n_rows:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Rows
          description: Number of rows in the job's table.
        dataset_sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset Sha256
          description: The SHA-256 of the table's file, or of the parsed inline rows.
        riskhull_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Riskhull Version
          description: The version that ran the job.
        feature_names:
          items:
            type: string
          type: array
          title: Feature Names
          description: The column order of `X`.
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - type: 'null'
          title: Classes
          description: The labels, for classification.
        stores_training_rows:
          type: boolean
          title: Stores Training Rows
          description: Whether it has kernel members, which hold encoded training rows.
        export_formats:
          items:
            type: string
          type: array
          title: Export Formats
          description: The values of `format` that `export` takes.
        request:
          anyOf:
          - additionalProperties: true
            type: object
          - type: 'null'
          title: Request
          description: Every job, method and read option, with the value that was used.
      type: object
      required:
      - id
      - created_at
      - job_id
      - method
      - task
      - n_bytes
      - feature_names
      - classes
      - stores_training_rows
      - export_formats
      title: ModelInfo
      description: A fitted model, with its inputs and outputs.
    ModelMetadata:
      properties:
        name:
          type: string
          title: Name
          description: The model id or name in the request path.
        versions:
          items:
            type: string
          type: array
          title: Versions
          description: The id of the model that it resolves to.
        platform:
          type: string
          const: riskhull
          title: Platform
          description: The runtime of the model.
        inputs:
          items:
            $ref: '#/components/schemas/TensorMetadata'
          type: array
          title: Inputs
          description: One for each input column.
        outputs:
          items:
            $ref: '#/components/schemas/TensorMetadata'
          type: array
          title: Outputs
          description: '`predictions`, and any `probabilities`.'
      type: object
      required:
      - name
      - versions
      - platform
      - inputs
      - outputs
      title: ModelMetadata
      description: A model's tensors.
    ModelPage:
      properties:
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Cursor of the next page; null on the last page.
        items:
          items:
            $ref: '#/components/schemas/ModelSummary'
          type: array
          title: Items
          description: Newest first.
      type: object
      required:
      - next_cursor
      - items
      title: ModelPage
      description: A page of models.
    ModelReady:
      properties:
        ready:
          type: boolean
          title: Ready
          description: Always true; otherwise the response is an error.
        name:
          type: string
          title: Name
          description: The model id or name in the request path.
      type: object
      required:
      - ready
      - name
      title: ModelReady
      description: A model can serve predictions.
    ModelSummary:
      properties:
        id:
          type: string
          title: Id
          description: The model's id.
        created_at:
          type: string
          format: date-time
          title: Created At
          description: Creation time.
        job_id:
          type: string
          title: Job Id
          description: The job that holds its diagnostics.
        method:
          type: string
          title: Method
          description: The method's name.
        task:
          type: string
          enum:
          - classification
          - regression
          title: Task
          description: Classification or regression.
        n_bytes:
          type: integer
          title: N Bytes
          description: Size of the model file in bytes.
        target:
          anyOf:
          - type: string
          - type: 'null'
          title: Target
          description: The name of the target column.
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
          description: The latest of `names`.
        names:
          items:
            type: string
          type: array
          title: Names
          description: 'The names currently assigned to it. Default: `[]`.'
        risk_estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: Estimated score on new rows.
        report_url:
          anyOf:
          - type: string
          - type: 'null'
          title: Report Url
          description: Report path; null if the job is deleted.
        tags:
          additionalProperties:
            type: string
          type: object
          title: Tags
          description: 'The job''s `tags`. Default: `{}`.'
        filename:
          anyOf:
          - type: string
          - type: 'null'
          title: Filename
          description: The data set's `filename`.
        n_rows:
          anyOf:
          - type: integer
          - type: 'null'
          title: N Rows
          description: Number of rows in the job's table.
        dataset_sha256:
          anyOf:
          - type: string
          - type: 'null'
          title: Dataset Sha256
          description: The SHA-256 of the table's file, or of the parsed inline rows.
        riskhull_version:
          anyOf:
          - type: string
          - type: 'null'
          title: Riskhull Version
          description: The version that ran the job.
      type: object
      required:
      - id
      - created_at
      - job_id
      - method
      - task
      - n_bytes
      title: ModelSummary
      description: A fitted model.
    Move:
      properties:
        model_id:
          type: string
          title: Model Id
          description: The model. It may have been deleted since.
        moved_at:
          type: string
          format: date-time
          title: Moved At
          description: Assignment time.
        job_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Job Id
          description: The job that assigned the name; null for a `PUT`.
      type: object
      required:
      - model_id
      - moved_at
      - job_id
      title: Move
      description: One assignment of a name to a model.
    Name:
      properties:
        name:
          type: string
          title: Name
          description: The name.
        model_id:
          type: string
          title: Model Id
          description: The current model.
        updated_at:
          type: string
          format: date-time
          title: Updated At
          description: Time of the last assignment.
        history:
          items:
            $ref: '#/components/schemas/Move'
          type: array
          title: History
          description: The last 100 assignments, newest first.
      type: object
      required:
      - name
      - model_id
      - updated_at
      - history
      title: Name
      description: An alias that is accepted wherever a model id is.
    NameDecision:
      properties:
        name:
          type: string
          title: Name
          description: The name that the job was given.
        promoted:
          type: boolean
          title: Promoted
          description: Whether the name was assigned to the new model.
        reason:
          type: string
          title: Reason
          description: The reason for the decision.
        previous_model_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Previous Model Id
          description: The name's model before the job.
        comparison:
          anyOf:
          - $ref: '#/components/schemas/Comparison'
          - type: 'null'
          description: Any paired test against that model.
      type: object
      required:
      - name
      - promoted
      - reason
      - previous_model_id
      - comparison
      title: NameDecision
      description: Whether a job assigned its name to the new model.
    NamePage:
      properties:
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Cursor of the next page; null on the last page.
        items:
          items:
            $ref: '#/components/schemas/Name'
          type: array
          title: Items
          description: In alphabetical order.
      type: object
      required:
      - next_cursor
      - items
      title: NamePage
      description: A page of names.
    NameRequest:
      additionalProperties: false
      description: The model to assign to a name.
      properties:
        model_id:
          description: A model id, or another name, which is resolved now.
          pattern: ^[A-Za-z0-9._-]{1,64}$
          title: Model Id
          type: string
      required:
      - model_id
      title: NameRequest
      type: object
    Notice:
      properties:
        code:
          type: string
          title: Code
          description: A stable name for this kind of notice.
        message:
          type: string
          title: Message
          description: What happened, and what to do about it.
      type: object
      required:
      - code
      - message
      title: Notice
      description: A warning, or a report of something that was dropped, imputed or inferred.
    OperatingPoint:
      properties:
        threshold:
          type: number
          title: Threshold
          description: The threshold.
        precision:
          type: number
          title: Precision
          description: The fraction of flagged rows that are positive.
        recall:
          type: number
          title: Recall
          description: The fraction of positive rows that are flagged.
        flagged:
          type: number
          title: Flagged
          description: The fraction of all rows that are flagged.
      type: object
      required:
      - threshold
      - precision
      - recall
      - flagged
      title: OperatingPoint
      description: The result of predicting the positive class at or above a probability threshold.
    Oracle:
      properties:
        best:
          type: number
          title: Best
          description: The best candidate's, which is optimistic.
        mean:
          type: number
          title: Mean
          description: Their mean.
        worst:
          type: number
          title: Worst
          description: The worst candidate's.
        selected:
          type: number
          title: Selected
          description: The candidates' risks averaged by their weights.
      type: object
      required:
      - best
      - mean
      - worst
      - selected
      title: Oracle
      description: Validation risks over the candidates.
    PredictRequest:
      additionalProperties: false
      description: Set exactly one of `X` and `records`.
      examples:
      - X:
        - - 5
          - red
      properties:
        X:
          anyOf:
          - items:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: array
            type: array
          - type: 'null'
          description: Rows, with values in training column order.
          title: X
        records:
          anyOf:
          - items:
              additionalProperties:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: object
            type: array
          - type: 'null'
          description: Rows as objects, matched by column name. Extra names are ignored.
          title: Records
      title: PredictRequest
      type: object
    Prediction:
      properties:
        predictions:
          items:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
          type: array
          title: Predictions
          description: One per row, in the target's type and format.
        classes:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
            type: array
          - type: 'null'
          title: Classes
          description: The order of `probabilities`.
        probabilities:
          anyOf:
          - items:
              items:
                type: number
              type: array
            type: array
          - type: 'null'
          title: Probabilities
          description: Calibrated probabilities of each class.
        sets:
          anyOf:
          - items:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
              type: array
            type: array
          - type: 'null'
          title: Sets
          description: Label sets that contain the true label at the requested coverage.
        intervals:
          anyOf:
          - items:
              items:
                type: number
              type: array
            type: array
          - type: 'null'
          title: Intervals
          description: '[low, high] pairs that contain the target at the requested coverage.'
        scenarios:
          anyOf:
          - items:
              type: string
              enum:
              - like_training
              - new_groups
              - later_rows
            type: array
          - type: 'null'
          title: Scenarios
          description: The scenario that served each row, if the model has several.
        base:
          anyOf:
          - items:
              type: number
            type: array
          - type: 'null'
          title: Base
          description: With `explain`, each row's prediction before any column is known.
        contributions:
          anyOf:
          - items:
              additionalProperties:
                type: number
              type: object
            type: array
          - type: 'null'
          title: Contributions
          description: With `explain`, each column's effect. With `base`, they add up to the row's value,
            or to the probability of its predicted class.
        words:
          anyOf:
          - items:
              additionalProperties:
                additionalProperties:
                  type: number
                type: object
              type: object
            type: array
          - type: 'null'
          title: Words
          description: With `explain`, the effects of the words of each text column.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: Unseen categories, imputed values and similar.
        model_id:
          type: string
          title: Model Id
          description: The model that made the predictions.
        rows:
          anyOf:
          - items:
              type: integer
            type: array
          - type: 'null'
          title: Rows
          description: Each prediction's row number, if blank or total rows were skipped.
        kept:
          anyOf:
          - additionalProperties:
              items: {}
              type: array
            type: object
          - type: 'null'
          title: Kept
          description: The `keep` columns, by name.
      type: object
      required:
      - predictions
      - notices
      - model_id
      title: Prediction
      description: A model's predictions.
    PredictionFile:
      properties:
        url:
          type: string
          title: Url
          description: The path of the file, which has one row for each input row.
        output_url:
          anyOf:
          - type: string
          - type: 'null'
          title: Output Url
          description: The S3 object that the file was copied to.
        model_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Model Id
          description: The model that made the predictions.
        n_rows:
          type: integer
          title: N Rows
          description: Number of rows, excluding the header.
        n_bytes:
          type: integer
          title: N Bytes
          description: Size of the CSV file in bytes.
        notices:
          items:
            $ref: '#/components/schemas/Notice'
          type: array
          title: Notices
          description: Unseen categories, imputed values and so on.
      type: object
      required:
      - url
      - n_rows
      - n_bytes
      - notices
      title: PredictionFile
      description: The output file of a prediction job.
    Problem:
      properties:
        type:
          type: string
          title: Type
          description: A stable name, such as `urn:riskhull:invalid-input`.
        title:
          type: string
          title: Title
          description: The same for every problem of this type.
        status:
          type: integer
          title: Status
          description: The HTTP status.
        detail:
          type: string
          title: Detail
          description: The cause and the remedy.
        errors:
          items:
            $ref: '#/components/schemas/Fault'
          type: array
          title: Errors
          description: 'Field errors of an invalid request. Default: `[]`.'
      type: object
      required:
      - type
      - title
      - status
      - detail
      title: Problem
      description: Why a request or a job failed (RFC 9457).
    Progress:
      properties:
        fraction:
          type: number
          title: Fraction
          description: The completed fraction, from 0 to 1.
        stage:
          type: string
          title: Stage
          description: The current stage.
      type: object
      required:
      - fraction
      - stage
      title: Progress
      description: A job's progress.
    Ready:
      properties:
        ready:
          type: boolean
          title: Ready
          description: Always true; otherwise the response is an error.
      type: object
      required:
      - ready
      title: Ready
      description: The service can serve predictions.
    RecordTable:
      description: A table as JSON.
      examples:
      - records:
        - colour: red
          label: 'no'
          length: 4.0
        - colour: blue
          label: 'no'
          length: 4.1
        - colour: red
          label: 'no'
          length: 4.2
        - colour: blue
          label: 'no'
          length: 4.3
        - colour: red
          label: 'no'
          length: 4.4
        - colour: blue
          label: 'no'
          length: 4.5
        - colour: red
          label: 'no'
          length: 4.6
        - colour: blue
          label: 'no'
          length: 4.7
        - colour: red
          label: 'no'
          length: 4.8
        - colour: blue
          label: 'no'
          length: 4.9
        - colour: red
          label: 'yes'
          length: 5.0
        - colour: blue
          label: 'yes'
          length: 5.1
        - colour: red
          label: 'yes'
          length: 5.2
        - colour: blue
          label: 'yes'
          length: 5.3
        - colour: red
          label: 'yes'
          length: 5.4
        - colour: blue
          label: 'yes'
          length: 5.5
        - colour: red
          label: 'yes'
          length: 5.6
        - colour: blue
          label: 'yes'
          length: 5.7
        - colour: red
          label: 'yes'
          length: 5.8
        - colour: blue
          label: 'yes'
          length: 5.9
      properties:
        records:
          description: One object for each row; null is a missing value.
          items:
            additionalProperties:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
              - type: 'null'
            type: object
          title: Records
          type: array
      required:
      - records
      title: RecordTable
      type: object
    RhmMethod:
      additionalProperties: false
      description: 'A kernel projection machine whose size and bandwidth minimise a risk hull.


        With `inverse`, the same principle solves an ill-posed linear system, such as a deconvolution.'
      properties:
        name:
          const: rhm
          description: The method's name.
          title: Name
          type: string
        criterion:
          description: 'What the model minimises: the risk hull, the unbiased risk estimate, a simulated
            hull, or a penalty set by the slope heuristic. Default: `"rhm"`.'
          enum:
          - rhm
          - ure
          - monte_carlo
          - slope
          title: Criterion
          type: string
        filter:
          description: 'Keep the first N eigenfunctions, or shrink them all. Default: `"projection"`.'
          enum:
          - projection
          - ridge
          title: Filter
          type: string
        kernel:
          description: 'The kernel. Default: `"laplace"`.'
          enum:
          - laplace
          - gaussian
          - matern32
          - matern52
          title: Kernel
          type: string
        sigmas:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            maxItems: 12
            minItems: 1
            type: array
          - type: 'null'
          description: The kernel's inverse bandwidths to choose from. When absent, three are set by the
            median distance between rows.
          title: Sigmas
        margin:
          anyOf:
          - exclusiveMaximum: 1
            minimum: 0
            type: number
          - type: 'null'
          description: 'For two classes, a known h: P(a label is correct) = (1 + h) / 2.'
          title: Margin
        noise_variance:
          anyOf:
          - maximum: 1.0e+100
            minimum: 1.0e-100
            type: number
          - type: 'null'
          description: A known noise variance, in the target's squared units; labels count as -1 and +1.
            Estimated when absent.
          title: Noise Variance
        heteroscedastic:
          description: 'Let the noise variance change from row to row. Default: `false`.'
          title: Heteroscedastic
          type: boolean
        alpha:
          anyOf:
          - exclusiveMinimum: 0
            maximum: 100
            type: number
          - type: 'null'
          description: 'The weight of the hull''s penalty: 1 when absent, or 1.1 with `inverse`.'
          title: Alpha
        p:
          description: 'The power of the noise''s deviation in that penalty. Default: `1.1`.'
          exclusiveMinimum: 1
          maximum: 2
          title: P
          type: number
        rank:
          anyOf:
          - maximum: 4000
            minimum: 1
            type: integer
          - type: 'null'
          description: A table with more rows than this gets a Nystrom approximation on this many centres.
            At most 1,500 when absent.
          title: Rank
        inverse:
          description: 'Take the table as a linear operator A and the target as A theta plus noise. The
            result''s `coefficients` estimate theta, by cutting off A''s singular values. Default: `false`.'
          title: Inverse
          type: boolean
      required:
      - name
      title: RhmMethod
      type: object
    RobustRidgeMethod:
      additionalProperties: false
      description: Ridge regression whose truncated loss withstands heavy-tailed noise.
      properties:
        name:
          const: robust_ridge
          description: The method's name.
          title: Name
          type: string
        estimator:
          description: 'The truncated min-max estimator, the Gibbs estimator, or plain ridge. Default:
            `"minmax"`.'
          enum:
          - minmax
          - gibbs
          - ridge
          title: Estimator
          type: string
        lambdas:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 0
              type: number
            maxItems: 64
            minItems: 1
            type: array
          - type: 'null'
          description: Ridge penalties to choose from, added to the mean squared error; 0 is least squares.
            When absent, a grid set by the features' variance.
          title: Lambdas
        features:
          description: 'The encoded columns themselves, or Nystrom features of a kernel. Default: `"linear"`.'
          enum:
          - linear
          - laplace
          - gaussian
          - matern32
          - matern52
          title: Features
          type: string
        sigmas:
          anyOf:
          - items:
              maximum: 1000000000000.0
              minimum: 1.0e-12
              type: number
            maxItems: 12
            minItems: 1
            type: array
          - type: 'null'
          description: The kernel's inverse bandwidths to choose from. When absent, three are set by the
            median distance between rows.
          title: Sigmas
      required:
      - name
      title: RobustRidgeMethod
      type: object
    Rule:
      properties:
        conditions:
          items:
            type: string
          type: array
          title: Conditions
          description: What its rows have in common, in the table's units.
        prediction:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          title: Prediction
          description: The predicted class.
        n_rows:
          type: integer
          title: N Rows
          description: Its number of training rows.
        error:
          type: number
          title: Error
          description: The fraction of them that have another class.
        probabilities:
          items:
            type: number
          type: array
          title: Probabilities
          description: The predicted probabilities, in the order of `classes`.
        scenario:
          anyOf:
          - type: string
            enum:
            - like_training
            - new_groups
            - later_rows
          - type: 'null'
          title: Scenario
          description: Its scenario, if the model has several. Each has a full set of rules.
      type: object
      required:
      - conditions
      - prediction
      - n_rows
      - error
      - probabilities
      title: Rule
      description: One cell of a partition. Every row meets exactly one rule.
    ScenarioEstimate:
      properties:
        name:
          type: string
          enum:
          - like_training
          - new_groups
          - later_rows
          title: Name
          description: The kind of row.
        column:
          anyOf:
          - type: string
          - type: 'null'
          title: Column
          description: The column that holds the groups or the times.
        risk_estimate:
          $ref: '#/components/schemas/Estimate'
          description: The job's metric on such rows.
      type: object
      required:
      - name
      - column
      - risk_estimate
      title: ScenarioEstimate
      description: The error to expect on one kind of new row.
    Segment:
      properties:
        column:
          type: string
          title: Column
          description: The column.
        value:
          anyOf:
          - type: string
          - type: 'null'
          title: Value
          description: A category or a range; null for missing values.
        n_rows:
          type: integer
          title: N Rows
          description: The number of scored rows.
        risk_estimate:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: The metric on them, if it is defined.
        mean_prediction:
          anyOf:
          - type: number
          - type: 'null'
          title: Mean Prediction
          description: The mean predicted value, or probability of the positive or predicted class.
        mean_target:
          anyOf:
          - type: number
          - type: 'null'
          title: Mean Target
          description: The mean target, or that class's frequency.
        bias:
          anyOf:
          - $ref: '#/components/schemas/Estimate'
          - type: 'null'
          description: '`mean_prediction` minus `mean_target`.'
      type: object
      required:
      - column
      - value
      - n_rows
      - risk_estimate
      - mean_prediction
      - mean_target
      title: Segment
      description: The error and the calibration on the rows that share a value of one column.
    Series:
      properties:
        name:
          type: string
          title: Name
          description: Its legend entry.
        x:
          items:
            type: number
          type: array
          title: X
          description: Horizontal positions.
        y:
          items:
            type: number
          type: array
          title: Y
          description: Vertical positions.
      type: object
      required:
      - name
      - x
      - y
      title: Series
    SeriesExample:
      properties:
        series:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          type: object
          title: Series
          description: Its value in each key column.
        times:
          items:
            anyOf:
            - type: string
            - type: integer
          type: array
          title: Times
          description: The periods of `history`, then of `forecast`.
        history:
          items:
            anyOf:
            - type: number
            - type: 'null'
          type: array
          title: History
          description: The target; null for a missing period.
        backtests:
          items:
            anyOf:
            - type: number
            - type: 'null'
          type: array
          title: Backtests
          description: For each period of `history`, its backtest forecast or null.
        forecast:
          items:
            type: number
          type: array
          title: Forecast
          description: The next `horizon` periods, at average covariates.
        intervals:
          items:
            items:
              type: number
            type: array
          type: array
          title: Intervals
          description: Their [low, high] pairs at 90% coverage.
      type: object
      required:
      - series
      - times
      - history
      - backtests
      - forecast
      - intervals
      title: SeriesExample
      description: One series' latest periods and its forecast, for plotting.
    ServerLive:
      properties:
        live:
          type: boolean
          title: Live
          description: Always true.
      type: object
      required:
      - live
      title: ServerLive
      description: The API process is alive.
    ServerMetadata:
      properties:
        name:
          type: string
          title: Name
          description: '`riskhull`.'
        version:
          type: string
          title: Version
          description: The Riskhull version.
        extensions:
          items:
            type: string
          type: array
          title: Extensions
          description: Always empty, so tensors must be JSON.
      type: object
      required:
      - name
      - version
      - extensions
      title: ServerMetadata
      description: The server's name, version and protocol extensions.
    ShapeFunction:
      properties:
        column:
          type: string
          title: Column
          description: The column.
        feature:
          type: string
          title: Feature
          description: The column, or one part of a date or a time.
        label:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Label
          description: The class, if there are more than two.
        kind:
          type: string
          enum:
          - number
          - category
          title: Kind
          description: What `values` holds.
        values:
          items:
            anyOf:
            - type: number
            - type: string
          type: array
          title: Values
          description: Increasing knots, between which the effect is linear; or the categories.
        effects:
          items:
            type: number
          type: array
          title: Effects
          description: The effect of each of `values`.
        missing_effect:
          anyOf:
          - type: number
          - type: 'null'
          title: Missing Effect
          description: The effect of a missing value.
        other_effect:
          anyOf:
          - type: number
          - type: 'null'
          title: Other Effect
          description: The effect of an unlisted category.
        slope_below:
          type: number
          title: Slope Below
          description: 'The slope below the first knot. Default: `0.0`.'
        slope_above:
          type: number
          title: Slope Above
          description: 'The slope above the last knot. Default: `0.0`.'
      type: object
      required:
      - column
      - feature
      - kind
      - values
      - effects
      title: ShapeFunction
      description: One column's effect in an additive model, relative to its mean over the training rows.
    ShapeLink:
      properties:
        scale:
          type: string
          enum:
          - target
          - log
          - log_odds
          title: Scale
          description: The scale of the effects.
        intercepts:
          items:
            type: number
          type: array
          title: Intercepts
          description: One, or one for each of more than two classes.
        sums:
          items:
            type: number
          type: array
          title: Sums
          description: Increasing sums; empty for more than two classes.
        predictions:
          items:
            type: number
          type: array
          title: Predictions
          description: The served value, rate or calibrated probability at each of `sums`.
        label:
          anyOf:
          - type: boolean
          - type: integer
          - type: number
          - type: string
          - type: 'null'
          title: Label
          description: For two classes, whose probability it is.
      type: object
      required:
      - scale
      - intercepts
      - sums
      - predictions
      title: ShapeLink
      description: From the intercept plus a row's effects to its prediction.
    Share:
      properties:
        name:
          type: string
          title: Name
          description: A column or a family of candidates.
        share:
          type: number
          title: Share
          description: Its fraction of the total; the fractions sum to 1.
      type: object
      required:
      - name
      - share
      title: Share
    StepValue:
      properties:
        step:
          type: integer
          title: Step
          description: Periods ahead, from 1.
        value:
          type: number
          title: Value
          description: The job's metric at that step.
      type: object
      required:
      - step
      - value
      title: StepValue
    Tensor:
      properties:
        name:
          type: string
          title: Name
          description: The name of a column or an output.
        datatype:
          type: string
          title: Datatype
          description: Such as `FP64`, `INT64`, `BOOL`, or `BYTES` for text.
        shape:
          items:
            type: integer
            minimum: 0.0
          type: array
          maxItems: 2
          minItems: 1
          title: Shape
          description: Rows, or rows and columns.
        data:
          anyOf:
          - items:
              anyOf:
              - type: boolean
              - type: integer
              - type: number
              - type: string
              - type: 'null'
            type: array
          - items:
              items:
                anyOf:
                - type: boolean
                - type: integer
                - type: number
                - type: string
                - type: 'null'
              type: array
            type: array
          title: Data
          description: In row-major order; null is a missing value.
      type: object
      required:
      - name
      - datatype
      - shape
      - data
      title: Tensor
      description: A tensor with its data.
    TensorMetadata:
      properties:
        name:
          type: string
          title: Name
          description: The name of a column or an output.
        datatype:
          type: string
          title: Datatype
          description: Such as `FP64`, `INT64`, `BOOL`, or `BYTES` for text.
        shape:
          items:
            type: integer
          type: array
          title: Shape
          description: The first dimension is rows; -1 means any size.
      type: object
      required:
      - name
      - datatype
      - shape
      title: TensorMetadata
      description: A tensor, without its data.
    Timing:
      properties:
        queued_s:
          type: number
          title: Queued S
          description: Seconds from acceptance until its last attempt started.
        fit_s:
          type: number
          title: Fit S
          description: Seconds spent on fitting and diagnostics.
      type: object
      required:
      - queued_s
      - fit_s
      title: Timing
      description: A job's queue time and run time.
    WantedOutput:
      description: A requested output.
      properties:
        name:
          description: '`predictions` or `probabilities`.'
          title: Name
          type: string
      required:
      - name
      title: WantedOutput
      type: object
    WebhookSecret:
      properties:
        secret:
          type: string
          title: Secret
          description: Pass it to a Standard Webhooks library to verify a delivery.
      type: object
      required:
      - secret
      title: WebhookSecret
      description: The webhook signing secret of an API key.
    WeightedCandidate:
      properties:
        weight:
          type: number
          title: Weight
          description: Its weight in the served model.
        hyperparameters:
          additionalProperties:
            anyOf:
            - type: boolean
            - type: integer
            - type: number
            - type: string
            - type: 'null'
          type: object
          title: Hyperparameters
          description: What defines the candidate.
        validation_risk:
          type: number
          title: Validation Risk
          description: Its value of the job's metric on validation rows.
      type: object
      required:
      - weight
      - hyperparameters
      - validation_risk
      title: WeightedCandidate
  securitySchemes:
    ApiKey:
      type: http
      description: One of RISKHULL_API_KEYS. Not required if that setting is empty.
      scheme: bearer
