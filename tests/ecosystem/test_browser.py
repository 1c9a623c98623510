"""The pages, the report and /docs in Chromium, where it is installed."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import riskhull
from riskhull.methods import METHODS
from riskhull.report import render_report
from riskhull.report.formatting import format_amount, format_number, format_percent
from tests.support.service import ForkedService, run_service
from tests.support.workloads import make_long_job

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed.")
# Host names under .test resolve to loopback, and no other name resolves.
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
XSS_PAYLOAD = "<script>alert(1)</script>"
KEY = "a-key-that-is-long-enough"
EXAMPLES = Path(__file__).parents[2] / "examples"
CHURN = EXAMPLES / "churn.csv"
PHONE_VIEWPORT = {"width": 360, "height": 740}
TIMEOUT_MS = 60_000
DROP_FILE_SCRIPT = """text => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "table.csv"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
CLIPPED_TABLES_SCRIPT = """[...document.querySelectorAll(".scroll")]
    .filter((table) => table.scrollWidth > table.clientWidth).map((table) => table.ariaLabel)"""
CROSS_ORIGIN_SCRIPT = """async root => {
    const credentials = "include", body = "a,b\\n1,2\\n";
    await fetch(root + "v1/datasets", { method: "POST", mode: "no-cors", credentials, body })
        .catch(() => null);
    const frame = Object.assign(document.createElement("iframe"), { src: root + "jobs" });
    await new Promise((loaded) => { frame.onload = loaded; document.body.append(frame); });
    document.body.insertAdjacentHTML("beforeend", `<a href="${root}jobs">Link</a>
        <form method=post enctype=multipart/form-data action="${root}tables">
        <input type=file name=file><button>Upload</button>
        <button formaction="${root}sign-out">Out</button>
        <button formaction="${root}models/any/names">Name</button>
        <button formaction="${root}models/any/delete">Delete</button></form>`);
    return fetch(root + "v1/jobs", { credentials }).then(() => "read", () => "not read");
}"""


@pytest.fixture(scope="module")
def context():
    """One window for all tests, because opening a window takes far longer than opening a tab."""
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        context = browser.new_context(viewport=PHONE_VIEWPORT)
        context.new_page()  # Keeps the window open.
        yield context


@pytest.fixture
def page(context):
    """Fails its test on any script error, any dialog, or any request beyond this machine."""
    page, errors = context.new_page(), []

    def check_host(request):
        host = httpx.URL(request.url).host if request.url.startswith("http") else "127.0.0.1"
        if host != "127.0.0.1" and not host.endswith(".test"):
            errors.append(request.url)

    page.set_default_timeout(TIMEOUT_MS)
    page.on("request", check_host)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog.dismiss()))
    yield page
    page.close()
    context.clear_cookies()
    assert not errors


@pytest.fixture(scope="module")
def keyed():
    settings = {"workers": 1, "job_threads": 1, "shutdown_grace_s": 0, "root_path": "/ml"}
    with run_service(ForkedService, api_keys=f"ann:{KEY}", **settings) as service:
        service.http.headers["Authorization"] = f"Bearer {KEY}"
        yield service


@pytest.fixture(scope="module")
def other_port():
    """Serves an empty page, which acts as another origin."""

    class BlankPageHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<body></body>")

    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPageHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def assert_heading(page, text):
    expect(page.locator("h1")).to_contain_text(text)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    assert page.evaluate(CLIPPED_TABLES_SCRIPT) == []


def open_tab(page, name):
    page.get_by_role("navigation", name="Model").get_by_role("link", name=name).click()
    expect(page.locator(".tabs [aria-current]")).to_have_text(name)
    assert_heading(page, "Model of")


def download_file(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value


def tab_to(page, name):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("(e => (e.labels?.[0] ?? e).innerText)(document.activeElement)") == name:
            return page.keyboard
    raise AssertionError(f"The keyboard does not reach {name}.")


def sign_in(page, key=KEY):
    page.get_by_label("API key").fill(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_upload_fit_and_predict_by_keyboard_on_a_phone(page, service):
    table = CHURN.read_text().replace("churned", XSS_PAYLOAD).replace("region", "region" * 20)
    page.goto(service.url)
    page.evaluate(DROP_FILE_SCRIPT, "a,a\n1,2\n")
    expect(page.get_by_role("alert")).to_contain_text("same name")
    page.evaluate(DROP_FILE_SCRIPT, table)
    assert_heading(page, "Which column")
    expect(page.locator(".columns li").first).to_contain_text("21 values are missing")
    tab_to(page, "Column to predict").press("End")
    tab_to(page, "Fit the model").press("Enter")
    assert_heading(page, "of new rows wrong")

    with page.expect_download() as download:
        tab_to(page, "Download the model").press("Enter")
    model = riskhull.load(download.value.path())
    assert model.target.name == XSS_PAYLOAD
    tab_to(page, "Predict").press("Enter")
    assert_heading(page, f"Model of “{XSS_PAYLOAD}”")
    tab_to(page, "support_calls").type("4")
    tab_to(page, "contract").type("monthly\n")
    row = dict.fromkeys(model.input_names) | {"support_calls": 4, "contract": "monthly"}
    probability = format_percent(model.predict([row]).probabilities[0][1])
    expect(page.locator("#result")).to_contain_text(probability)
    assert_heading(page, "Model of")
    page.get_by_role("link", name="Read the report").click()
    assert_heading(page, "of new rows wrong")
    page.go_back()
    expect(page.locator("#result")).to_contain_text(probability)

    page.evaluate(DROP_FILE_SCRIPT, table)
    assert_heading(page, "Predictions of")
    with page.expect_download() as download:
        tab_to(page, "Download the predictions").press("Enter")
    assert len(Path(download.value.path()).read_text().splitlines()) == 401
    page.get_by_role("link", name="Jobs").click()
    assert_heading(page, "Jobs")
    page.get_by_role("link", name="error rate").filter(has_text=XSS_PAYLOAD).first.click()
    assert_heading(page, "of new rows wrong")


def test_model_is_managed_from_fit_to_deletion(page, service):
    header, *rows = (EXAMPLES / "payments.csv").read_text().splitlines()
    training, recent = ("\n".join([header, *part]) for part in (rows[:700], rows[700:]))
    page.goto(service.url)
    file = {"name": "Payments.csv", "mimeType": "text/csv", "buffer": training.encode()}
    page.set_input_files("#file", file)
    page.get_by_role("button", name="Read the table").click()
    assert_heading(page, "Which column")
    for title in ("Methods", "Target and metric", "Name and tags"):
        page.locator("summary", has_text=title).click()
    methods = page.locator("[name=method]:visible")
    page.get_by_label("Column to predict").select_option("amount")
    assert methods.evaluate_all("a => a.map((e) => e.value)") == ["auto", "rhm", "robust_ridge"]
    page.get_by_label("Column to predict").select_option("status")
    expect(page.locator("[value=robust_ridge]")).to_be_hidden()
    page.uncheck("[value=auto]")
    page.check("[value=dyadic]")
    page.get_by_label("Use of hour").select_option("ignore")
    page.get_by_label("Name", exact=True).fill("payments")
    page.get_by_label("Misclassification costs").fill('{"fraud": {"okay": 99}}')
    page.get_by_role("button", name="Fit the model").click()
    expect(page.get_by_role("alert")).to_contain_text("Misclassification costs names 'okay'")
    page.get_by_label("Misclassification costs").fill('{"fraud": {"ok": 99}}')
    page.get_by_role("button", name="Fit the model").click()
    assert_heading(page, "for each new row")
    claim, first = page.locator("h1").inner_text(), service.http.get("/v1/models/payments").json()

    page.get_by_role("link", name="Fit again").click()
    assert_heading(page, "Fit “status” again")
    expect(page.get_by_label("Use of hour")).to_have_value("ignore")
    page.get_by_role("button", name="Fit the model").click()
    assert_heading(page, claim)
    second = service.http.get("/v1/models/payments").json()
    assert second["id"] != first["id"] and second["request"] == first["request"]

    page.goto(f"{service.url}/models/?search=PAYMENTS.c&utm_source=mail")
    assert_heading(page, "Models")
    expect(page.locator(".items li .current")).to_have_count(1)
    page.locator(".items a", has=page.locator(".current")).click()
    page.get_by_label("abroad").select_option("true")
    page.get_by_role("button", name="Predict this row").click()
    expect(page.locator(".decision")).to_contain_text("costs decided this answer")
    expect(page.locator(".decision")).to_contain_text(
        "“fraud” from a probability threshold of 1.0%"
    )

    open_tab(page, "Evaluate")
    page.get_by_label("Error by").select_option("abroad")
    page.get_by_label("Compare with model").select_option(first["id"])
    page.evaluate(DROP_FILE_SCRIPT, recent)
    evaluation = service.http.post("/v1/models/payments/evaluate", content=recent).json()
    for text in (format_number(evaluation["risk_estimate"]["value"]), "By “abroad”", "not decide"):
        expect(page.locator("#result")).to_contain_text(text)
    open_tab(page, "Drift")
    page.evaluate(DROP_FILE_SCRIPT, recent)
    expect(page.locator("#result")).to_contain_text("No column has drifted")
    page.evaluate(DROP_FILE_SCRIPT, recent.replace("false", "true"))
    expect(page.locator("#result tbody th")).to_have_text(["abroad"])
    assert_heading(page, "Model of")
    open_tab(page, "Export")
    download = download_file(page, page.get_by_role("link", name="Download the model"))
    assert download.suggested_filename == "payments.riskhull"

    open_tab(page, "Names")
    page.get_by_role("button", name="Roll back to this").click()
    expect(page.locator(".history li")).to_have_count(3)
    assert service.http.get("/v1/names/payments").json()["model_id"] == first["id"]
    page.get_by_label("Name", exact=True).fill("payments-v1")
    page.get_by_role("button", name="Give it this name").click()
    expect(page.get_by_role("heading", name="History of “payments-v1”")).to_be_visible()
    open_tab(page, "Retrain")
    page.get_by_label("If the name is in use").select_option("")
    page.evaluate(DROP_FILE_SCRIPT, recent)
    assert_heading(page, "for each new row")
    retrained = service.http.get("/v1/models/payments-v1").json()
    assert (retrained["n_rows"], retrained["request"]["ignore"]) == (len(rows) - 700, ["hour"])

    page.goto(f"{service.url}/models/{second['id']}")
    open_tab(page, "Delete")
    dataset_id = service.http.get(f"/v1/jobs/{second['job_id']}").json()["dataset_id"]
    page.get_by_label("cannot be undone").check()
    page.get_by_role("button", name="Delete for good").click()
    assert_heading(page, "Models")
    for path in (f"models/{second['id']}", f"jobs/{second['job_id']}", f"datasets/{dataset_id}"):
        assert service.http.get(f"/v1/{path}").status_code == 404


def test_forecast_is_plotted_and_downloaded(page, service):
    query = "target=loaves&past_columns=on_offer&past_columns=temperature&preset=fast&name=loaves"
    job = service.http.post(f"/v1/fit?{query}", content=(EXAMPLES / "sales.csv").read_bytes())
    page.goto(f"{service.url}/jobs/{job.json()['id']}")
    assert_heading(page, "days ahead")
    page.get_by_role("link", name="Forecast").click()
    page.get_by_label("Horizon").fill("0")
    page.get_by_role("button", name="Forecast").click()
    expect(page.get_by_role("alert")).to_contain_text("Horizon")
    page.get_by_label("Horizon").fill("3")
    page.get_by_role("button", name="Forecast").click()
    points = service.http.post("/v1/models/loaves/forecast?horizon=3").json()["forecasts"]
    expected = [format_amount(point["prediction"]) for point in points]
    expect(page.locator("#result td:nth-child(2)")).to_have_text(expected)
    assert_heading(page, "Model of")
    download = download_file(page, page.get_by_role("button", name="Download as CSV"))
    assert download.suggested_filename == "loaves-forecast.csv"
    assert len(Path(download.path()).read_text().splitlines()) == 4


def test_sign_in_returns_to_the_search_or_the_form(page, keyed):
    page.goto(url := f"{keyed.url}/ml/models?search=a%20b")
    sign_in(page)
    assert page.url == url
    job = keyed.http.post("/v1/fit?target=age&method=robust_ridge", content=CHURN.read_bytes())
    page.goto(url := f"{keyed.url}/ml/models/{job.json()['model_id']}")
    page.context.clear_cookies()
    page.get_by_role("button", name="Predict this row").click()
    sign_in(page)
    assert page.url == url


def test_sign_in_and_job_page_survive_a_restart_under_a_prefix(page, keyed):
    job = keyed.http.post("/v1/jobs", json=make_long_job()).json()["id"]
    page.goto(f"{keyed.url}/ml/jobs/{job}")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not one of this service's keys")
    sign_in(page)
    assert_heading(page, "Fitting a model")
    (cookie,) = page.context.cookies()
    assert (cookie["path"], cookie["httpOnly"]) == ("/ml", True) and KEY not in cookie["value"]

    keyed.stop()
    expect(page.get_by_role("status")).to_contain_text("not responding")
    keyed.start()
    keyed.http.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    assert_heading(page, "was canceled")

    page.get_by_role("button", name="Sign out").click()
    assert_heading(page, "Sign in")
    assert page.url == f"{keyed.url}/ml/" and not page.context.cookies()
    page.context.add_cookies([cookie])
    assert page.goto(f"{keyed.url}/ml/v1/jobs").status == 401
    back = {"key": KEY, "back": "/elsewhere.test"}
    assert keyed.http.post("/sign-in", data=back).headers["location"] == "/ml/"


@pytest.mark.parametrize(
    ("has_keys", "host"),
    # Over plain HTTP to a non-loopback host, a browser sends no Sec-Fetch-Site.
    [(False, "127.0.0.1"), (True, "127.0.0.1"), (True, "lan.test")],
)
def test_cross_origin_page_can_only_link(page, request, other_port, has_keys, host):
    service = request.getfixturevalue("keyed" if has_keys else "service")
    root = f"http://{host}:{service.port}{'/ml' if has_keys else ''}/"
    if has_keys:
        page.goto(root)
        sign_in(page)
    before = service.http.get("/v1/datasets").json()
    for target in ("Upload", "Out", "Name", "Delete", "Link"):
        page.goto(f"http://{host}:{other_port}")
        assert page.evaluate(CROSS_ORIGIN_SCRIPT, root) == "not read"
        assert not page.frames[1].locator("nav").count()
        page.set_input_files("input", CHURN)
        with page.expect_navigation() as response_info:
            page.get_by_text(target).click()
        assert response_info.value.status == (200 if target == "Link" else 403)
    assert service.http.get("/v1/datasets").json() == before


def test_dns_rebinding_is_rejected_without_keys(page, service):
    assert page.goto(f"http://rebound.test:{service.port}/jobs").status == 403
    expect(page.get_by_role("alert")).to_contain_text("must be a loopback host")
    assert page.evaluate("fetch('/v1/jobs').then((reply) => reply.status)") == 403


@pytest.mark.parametrize("method", METHODS)
def test_report_fits_a_phone_and_escapes_text(page, method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    y, is_classifier = X[:, 0] + 0.3 * rng.normal(size=len(X)), method != "robust_ridge"
    y = np.where(y > 0, XSS_PAYLOAD, "$x$") if is_classifier else 1e5 * y + 6e5
    rows = [{XSS_PAYLOAD * 5: a, "b": b} for a, b in (1e5 * X + 6e5).tolist()]
    fitted = METHODS[method](holdout=0.2).fit(rows, y)
    page.set_content(render_report(fitted.result_, fitted.model_))
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert_heading(page, "This model")
    captions = page.locator("figcaption").all_inner_texts()
    assert ("Decision regions" if is_classifier else "Residuals") in captions
    assert XSS_PAYLOAD in page.locator("body").inner_text() and not page.locator("script").count()
    boxes = page.locator("svg text").evaluate_all("a => a.map((e) => e.getBoundingClientRect())")
    for index, box in enumerate(boxes):
        assert box["height"] >= 12 and box["left"] >= 0 and box["right"] <= PHONE_VIEWPORT["width"]
        for other in boxes[:index]:
            overlaps_horizontally = box["left"] < other["right"] and other["left"] < box["right"]
            assert not (overlaps_horizontally and abs(box["top"] - other["top"]) < 10)


def test_swagger_examples_succeed_unchanged(page, service):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(f"{service.url}/docs")

    def execute_operation(operation, **parameters):
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        block.locator(".try-out__btn").click()
        for name, value in parameters.items():
            block.locator(f"tr[data-param-name='{name}'] input").fill(value)
        with page.expect_response(lambda response: "/docs" not in response.url) as response_info:
            block.locator(".execute").click()
        assert response_info.value.ok, response_info.value.text()
        block.locator(".opblock-summary-control").click()  # Each open one slows the page.
        return response_info.value.json()

    assert execute_operation("create_dataset")["n_rows"] == 20
    assert execute_operation("create_job")["status"] == "succeeded"
    model = execute_operation("fit")["model_id"]
    assert execute_operation("predict", id=model)["predictions"]
    assert execute_operation("evaluate", id=model)["n_rows"] == 2
    assert execute_operation("infer", id=model)["outputs"]
