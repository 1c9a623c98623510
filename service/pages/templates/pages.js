// Progressive enhancement: drag and drop, local times, only suitable options, and progress updates.

for (const time of document.querySelectorAll("time")) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
}

// Errors are shown inside the form, so that the selected file and options are kept.
function submitForm(form) {
  const button = form.querySelector("button"), statusArea = form.querySelector(".form-status");
  if (button.ariaDisabled === "true") return;
  const showMessage = (className, ...content) => {
    const line = Object.assign(document.createElement("p"), { className });
    line.append(...content);
    statusArea.replaceChildren(line);
    return line;
  };
  const showError = (...content) => {
    button.ariaDisabled = "false";
    const line = showMessage("callout error", ...content);
    line.role = "alert";
    for (const { dataset } of line.querySelectorAll("[data-control]")) {
      form.querySelector(`[name="${dataset.control}"]`)?.closest("details")?.setAttribute("open", "");
    }
    line.scrollIntoView({ block: "nearest" });
  };
  const fields = new FormData(form), file = fields.get("file"), { limitMb, limitBytes } = form.dataset;
  if (file?.size > Number(limitBytes)) {
    return showError(`The file exceeds the limit of ${Number(limitMb)} MB. Send fewer rows, or compress it.`);
  }
  const request = new XMLHttpRequest();
  request.open("POST", form.getAttribute("action"));
  request.setRequestHeader("Accept", "text/html");
  request.responseType = "document";
  request.upload.onprogress = ({ loaded, total }) => {
    if (file) showMessage("quiet", loaded < total ? `Sent ${Math.floor((100 * loaded) / total)}%` : "Reading the table…");
  };
  request.onerror = () => showError("The service did not respond, or the file changed after you chose it. Try again.");
  request.onload = () => {
    const result = request.response?.querySelector("#result");
    if (request.status === 401) {
      const link = Object.assign(document.createElement("a"), { href: "", target: "_blank", textContent: "Sign in in a new tab" });
      return showError("You are signed out. ", link, ", and then send this form again.");
    }
    if (request.status < 400 && !result) return location.assign(request.responseURL);
    if (request.status < 400) {
      resetForm(form);
      form.after(result);
      result.scrollIntoView();
      return result.focus({ preventScroll: true });
    }
    const alert = request.response?.querySelector("[role=alert]");
    showError(...(alert?.childNodes ?? [`The request failed with status ${request.status}. Try again.`]));
  };
  button.ariaDisabled = "true";
  if (form.nextElementSibling?.id === "result" && file) form.nextElementSibling.remove();
  showMessage("quiet", "Sending…");
  request.send(file ? fields : new URLSearchParams(fields));
}

function resetForm(form) {
  form.querySelector("button").ariaDisabled = "false";
  form.querySelector(".form-status").replaceChildren();
}

for (const form of document.querySelectorAll("[data-send]")) {
  form.addEventListener("submit", (event) => {
    if (event.submitter?.name === "download") return;
    event.preventDefault();
    submitForm(form);
  });
  addEventListener("pageshow", ({ persisted }) => persisted && resetForm(form));
}

// Hides what does not suit the target. A control with a value stays, so nothing is sent unseen.
function showSuitableOptions(form, event) {
  const { target, task: taskChoice } = form.elements;
  const column = [...(target.list ?? target).options].find(({ value }) => value === target.value);
  const task = taskChoice.value || column?.dataset.task;
  const hasValue = (input) => (input.type === "checkbox" ? input.checked : input.value);
  for (const element of form.querySelectorAll("[data-tasks]")) {
    const isSuitable = !task || element.dataset.tasks.split(" ").includes(task);
    if (!isSuitable && element.matches(".method") && [target, taskChoice].includes(event.target)) {
      element.querySelector("[name=method]").checked = false;
    }
    const inputs = element.querySelectorAll(element.matches(".method") ? "[name=method]" : "input, select");
    element.hidden = !isSuitable && !element.selected && ![...inputs].some(hasValue);
  }
}
for (const form of document.querySelectorAll("#fit")) {
  for (const type of ["pageshow", "change"]) addEventListener(type, (event) => showSuitableOptions(form, event));
}

// The whole page is a drop target, because the browser would navigate to a file dropped elsewhere.
const picker = document.querySelector("input[type=file]");
for (const type of picker ? ["dragover", "dragleave", "drop"] : []) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type !== "drop") return;
    picker.files = event.dataTransfer.files;
    if (picker.files.length === 1) picker.form.requestSubmit();
  });
}

// Retries after any failure, including a proxy error, so that polling survives a service restart.
async function pollJob(panel) {
  const bar = panel.querySelector("progress"), status = panel.querySelector("[role=status]");
  const showStatus = (text) => status.textContent === text || (status.textContent = text);
  for (;;) {
    try {
      const response = await fetch(panel.dataset.jobUrl, { headers: { Prefer: "wait=1" } });
      if ([401, 403, 404].includes(response.status)) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const { finished_at, progress } = await response.json();
      if (finished_at) return location.reload();
      bar.value = progress.fraction;
      showStatus(progress.stage === "queued" ? "Waiting for a worker" : progress.stage.replace(/^./, (first) => first.toUpperCase()));
    } catch {
      showStatus("The service is not responding. The job is not lost, and this page keeps retrying.");
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  }
}
document.querySelectorAll("[data-job-url]").forEach(pollJob);
