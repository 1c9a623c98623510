// Uses the types that openapi-typescript generates from openapi.yaml. `./run URL` runs it.
import assert from "node:assert";
import { readFileSync } from "node:fs";
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

const [baseUrl, tableFile] = process.argv.slice(2);
const api = createClient<paths>({ baseUrl });

const dataset = await api.POST("/v1/datasets", {
  body: readFileSync(tableFile, "utf8"),
  bodySerializer: (text) => text,
});
assert(dataset.data);

const request = { dataset_id: dataset.data.id, target: "variety" };
const started = await api.POST("/v1/jobs", {
  body: { ...request, method: { name: "aggregation", splits: 3 } },
});
assert(started.data);
const job = await api.GET("/v1/jobs/{id}", {
  params: { path: { id: started.data.id }, header: { Prefer: "wait=60" } },
});
assert(job.data?.result);

const response = await api.POST("/v1/models/{id}/predict", {
  params: { path: { id: job.data.result.model_id } },
  body: { X: [[5.0, 3.32, 37.76]] },
});
assert(typeof response.data === "object" && response.data.predictions.length === 1);

const rejected = await api.POST("/v1/jobs", { body: { ...request, target: "varety" } });
assert(rejected.error?.status === 422 && rejected.error.detail.includes("variety"));
console.log("The generated client works.");
