"""The pages, as used by a browser without JavaScript."""

import gzip
import re
from collections import defaultdict
from itertools import product
from urllib.parse import urljoin

import httpx
import pytest
from bs4 import BeautifulSoup

from api_schemas.methods import METHOD_SCHEMAS
from riskhull.core.options import JOB_OPTION_NAMES
from service.pages import model_routes
from service.pages import routes as routes_module
from service.pages.controls import CONTROLS
from tests.support.api import WAIT_HEADERS, assert_problem, run_job

BROWSER_HEADERS = {"Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
TABLE = "size;Größe <b>;note;price\n" + "".join(
    f"{row},5;{'abc'[row % 3]};{row % 7};{3 * row + row % 5},25\n" for row in range(60)
)


@pytest.fixture(scope="module")
def browser(service):
    options = {
        "headers": BROWSER_HEADERS,
        "follow_redirects": True,
        "trust_env": False,
        "timeout": 90,
    }
    with httpx.Client(base_url=service.url, **options) as http:
        yield http


def parse_page(response, status=200):
    page = BeautifulSoup(response.text, "html.parser")
    assert response.status_code == status, (page.main or page).text
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
    return page


def get_alert_text(response, status=422):
    return parse_page(response, status).find(role="alert").text


def wait_for_job(client, response):
    return client.get(f"/v1/jobs/{response.url.path.split('/')[2]}", headers=WAIT_HEADERS).json()


@pytest.fixture(scope="module")
def table_url(browser):
    return browser.post(
        "/tables", files={"file": ("Größen.csv.gz", gzip.compress(TABLE.encode()))}
    ).url


@pytest.fixture(scope="module")
def job(browser, client, table_url):
    form = {"target": "price", "method": ["robust_ridge", "rhm"], "use:note": "ignore"}
    return wait_for_job(
        client, browser.post(table_url, data=form | {"name": "form-fit", "holdout": ""})
    )


def test_form_fit_matches_api_fit(client, job):
    query = "target=price&method=robust_ridge&method=rhm&ignore=note"
    api_job = client.post(f"/v1/fit?{query}", content=TABLE).json()
    assert (
        job["risk_estimate"] == api_job["risk_estimate"] and len(job["result"]["leaderboard"]) == 2
    )


def test_both_reports_show_date_ids_promotion_and_valid_links(browser, job):
    for path in (job["report_url"], f"/jobs/{job['id']}"):
        page = parse_page(response := browser.get(path))
        assert page.time["datetime"][:19] == job["finished_at"][:19]
        assert job["id"] in page.text and job["model_id"] in page.text
        assert "“form-fit” was given to this model" in page.text
        links = [response.url.join(link["href"]) for link in page.main("a")]
        assert len(links) >= 4 and all(browser.get(link).is_success for link in links)


def test_links_resolve_under_a_declared_or_undeclared_prefix(browser, table_url, job):
    paths = ["/", "/jobs", table_url.path, f"/jobs/{job['id']}/report", "/models/form-fit", "/a/b/"]
    paths += ["/models", "/models/form-fit/names", "/models/form-fit/delete"]
    for path, headers in product([*paths, job["report_url"]], ({}, {"X-Forwarded-Prefix": "/ml"})):
        page = BeautifulSoup(browser.get(path, headers=headers).text, "html.parser")
        for element in page.select("a, form"):
            link = urljoin(f"http://proxy/ml{path}", element.get("href") or element["action"])
            assert re.match(r"http://proxy/ml/($|docs|jobs|models|tables|v1)", link), path


def test_row_form_matches_api_prediction(browser, client, job):
    form = {"size": "12,5", "Größe <b>": "a"}
    page = parse_page(browser.post("/models/form-fit", data=form))
    response = client.post("/v1/models/form-fit/predict", json={"X": [[12.5, "a", None]]}).json()
    assert float(page.select_one(".prediction").text) == pytest.approx(
        response["predictions"][0], 1e-4
    )
    assert {field["name"]: field["value"] for field in page.select(".inputs input")} == form
    assert {option["value"] for option in page.select("datalist option")} == {"a", "b", "c"}


def test_rejected_batch_file_is_deleted(browser, client, job):
    before = client.get("/v1/datasets").json()["items"]
    response = browser.post("/models/form-fit/batch", files={"file": b"a,b\n1,2\n"})
    assert "needs the column(s) 'size'" in get_alert_text(response)
    assert client.get("/v1/datasets").json()["items"] == before


def test_lists_are_searchable_by_parts_of_words(browser, job):
    for path in ("/jobs", "/models"):
        (item,) = parse_page(browser.get(f"{path}?search=RM-FI+größen")).select(".items li")
        expected = ("price", "form-fit", "RMSE", "UTC", "Größen.csv.gz", "60 rows")
        assert all(text in item.text for text in expected)
        assert not parse_page(browser.get(f"{path}?search=form-fit+size")).select(".items li")


def test_links_open_with_tracking_parameters_or_a_final_slash(browser, table_url, job):
    paths = ["/jobs", "/models", "/models/form-fit", "/models/form-fit/names", table_url.path]
    for path in [*paths, f"/jobs/{job['id']}/report", job["report_url"]]:
        for suffix in ("?utm_source=mail", "/", "/?utm_source=mail"):
            response = browser.get(path + suffix)
            assert (response.status_code, response.url.path) == (200, path)


def read_form(form):
    """Return the fields that a browser sends for an untouched form."""
    fields = defaultdict(list)
    for element in form.select("input:not([type=checkbox]), input[checked], option[selected]"):
        name = (element.parent if element.name == "option" else element)["name"]
        fields[name].append(element.get("value", ""))
    return fields


def test_every_job_option_has_a_control():
    assert CONTROLS.keys() >= JOB_OPTION_NAMES | METHOD_SCHEMAS["auto"].model_fields.keys()


@pytest.mark.parametrize(
    "options",
    [
        {
            "target": "price",
            "method": {"name": "auto", "families": ["linear"], "monotone": {"size": 1}},
            "ignore": ["NOTE"],
            "segment_columns": ["Größe <b>", "note"],
            "quantile": 0.75,
            "standardize": False,
            "holdout": 0,
            "seed": 7,
            "tags": {"team": "a:b"},
            "name": "again",
            "promote": "if_better",
        },
        {
            "target": "Größe <b>",
            "methods": [{"name": "rhm", "sigmas": [1]}, {"name": "rhm", "sigmas": [2, 4]}],
            "class_weight": {"a": 2},
            "positive_class": "b",
            "categorical": ["note"],
            "validation": "random",
        },
    ],
)  # fmt: skip
def test_fit_again_repeats_a_job_of_the_api(browser, client, table_url, options):
    first = run_job(client, options | {"dataset_id": table_url.path.split("/")[2]})
    response = browser.get(f"/jobs/{first['id']}/report")
    link = parse_page(response).find("a", string="Fit again")["href"]
    form = parse_page(browser.get(response.url.join(link))).select_one("#fit")
    second = wait_for_job(client, browser.post(table_url, data=read_form(form)))
    for job in (first, second):
        job["request"]["ignore"] = [name.lower() for name in job["request"]["ignore"] or ()]
    for field in ("request", "risk_estimate", "tags", "name"):
        assert second[field] == first[field]


def test_preview_has_ranges_and_rows_but_no_private_text(browser):
    topics = ["late parcel", "wrong invoice", "reset link"]
    lines = [
        f"{row},marker{row}@example.com,marker {row} wrote to us about the {topics[row % 3]},"
        f"{'ab'[row % 2]},2024-01-{1 + row % 28:02}\n"
        for row in range(120)
    ]
    table = "size,email,note,kind,day\n" + "".join(lines)
    response = browser.post("/tables", files={"file": table.encode()})
    page = parse_page(response)
    assert "From 0 to 119." in page.text and "From 2024-01-01 to 2024-01-28." in page.text
    cells = [cell.text for cell in page.select("tbody tr")[1]("td")]
    assert cells == ["1", "rare value", "free text", "b", "2024-01-02"]
    assert "marker" not in response.text


def test_deletion_needs_confirmation_and_spares_a_named_model(browser, client, job):
    model_id = job["model_id"]
    assert "confirm" in get_alert_text(browser.post(f"/models/{model_id}/delete"))
    response = browser.post(f"/models/{model_id}/delete", data={"confirm": model_id, "table": "on"})
    assert "form-fit" in get_alert_text(response, 409)
    for path in (f"models/{model_id}", f"jobs/{job['id']}", f"datasets/{job['dataset_id']}"):
        assert client.get(f"/v1/{path}").is_success


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://other.test"}, {"Origin": "null", "Sec-Fetch-Site": "cross-site"}],
)
def test_every_form_rejects_a_cross_site_request(browser, job, headers):
    routes = [*routes_module.router.routes, *model_routes.router.routes]
    paths = {route.path for route in routes if "POST" in getattr(route, "methods", ())}
    assert {"/models/{id}/delete", "/models/{id}/names", "/sign-out"} <= paths
    for path in paths:
        response = browser.post(path.format(id=job["model_id"]), headers=headers)
        assert response.status_code == 403, path


def test_wide_table_page_states_the_listed_columns(browser):
    wide = ",".join(f"c{index}" for index in range(900)) + "\n" + "1," * 899 + "1\n"
    page = parse_page(browser.post("/tables", files={"file": wide.encode()}))
    assert "400 of 900 columns" in page.text and page.select_one("input#target")


def test_invalid_forms_name_the_cause(browser, table_url):
    assert "No file" in get_alert_text(browser.post("/tables", files={"file": b""}))
    assert "not a valid multipart form" in get_alert_text(browser.post("/tables", content=TABLE))
    options = {"files": {"file": TABLE.encode()}, "data": {"skip_lines": "two"}}
    assert "Lines above the table:" in get_alert_text(browser.post("/tables", **options))
    assert "Choose the column" in get_alert_text(browser.post(table_url, content=b"\xff=%"))
    assert "'<i>'" in get_alert_text(browser.post(table_url, data={"target": "<i>"}))
    for form, message in [
        ({"costs": "{"}, "Misclassification costs must be JSON"),
        ({"holdout": "2"}, "Holdout fraction: Input should be less"),
        ({"quantile": "0.9", "metric": "mae"}, "Quantile to predict implies the metric pinball"),
        ({"method": "rhm", "preset": "fast"}, "Effort needs the method auto"),
        ({"method": "rhm", "options:rhm": "3"}, "must be a JSON object"),
    ]:
        assert message in get_alert_text(browser.post(table_url, data={"target": "price"} | form))


@pytest.mark.parametrize("path", ["/nowhere", "/v1/jobs/absent", "/jobs/absent"])
def test_errors_are_html_for_browsers_and_json_for_clients(browser, client, path):
    response = browser.get(path)
    start = parse_page(response, 404).find("a", string="Go to the start page")
    assert response.url.join(start["href"]).path == "/"
    java = "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"
    for accept in ("*/*", "application/json, text/html", java):
        assert_problem(client.get(path, headers={"Accept": accept}), 404)
    assert_problem(browser.get(path, headers={"Authorization": "Bearer any"}), 404)


def test_same_origin_post_through_a_proxy_needs_no_key(browser):
    """The proxy rewrites `Host`, so only `Sec-Fetch-Site` shows that the origin is the same."""
    headers = {"Origin": "http://localhost:8080", "Sec-Fetch-Site": "same-origin"}
    assert "No file" in get_alert_text(
        browser.post("/tables", files={"file": b""}, headers=headers)
    )
