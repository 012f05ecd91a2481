// Keeps the controls, the URL and the server in step. The state is one query string: the server
// corrects it, and its reply sets the controls and the URL.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
const STEPS_TO_THE_EDGE = 20;

const all = (selector) => document.querySelectorAll(selector);
const controls = document.getElementById("controls");
const picker = document.getElementById("picker");

let state = new URLSearchParams(location.search);
let awaitingReply = true;
let changedMeanwhile = false;
let typingIn = null;

function send() {
  changedMeanwhile = awaitingReply;
  if (awaitingReply) return;
  awaitingReply = true;
  Shiny.setInputValue("query", state.toString(), { priority: "event" });
}

function change(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value === null) state.delete(name);
    else state.set(name, value);
  }
  send();
}

function setControls() {
  for (const field of all("#controls [name]")) {
    if (field.name === "k") field.max = state.get("n") - 1;
    if (field !== typingIn) field.value = state.get(field.name);
  }
}

function onReply({ query, scenario, step }) {
  awaitingReply = false;
  if (changedMeanwhile) return send();
  state = new URLSearchParams(query);
  history.replaceState(null, "", `?${query}`);
  setControls();
  for (const note of all("#note p")) note.hidden = note.dataset.scenario !== scenario;
  for (const link of all("#scenarios a")) {
    const isStep = link.classList.contains("step");
    link.ariaCurrent = isStep ? link.search === `?${step}` : link.dataset.scenario === scenario;
  }
}

function followAddress() {
  state = new URLSearchParams(location.search);
  setControls();
  send();
}

// A half-typed number is left alone until it is valid, or until Enter or Tab commits it.
controls.addEventListener("input", ({ target }) => {
  typingIn = target.type === "number" ? target : null;
  if (target.value !== "" && target.validity.valid) change({ [target.name]: target.value });
});

controls.addEventListener("change", ({ target }) => {
  typingIn = null;
  if (target.value !== state.get(target.name)) change({ [target.name]: target.value });
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("#scenarios a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.pushState(null, "", link.href);
    followAddress();
  } else if (event.target.id === "clear") {
    change({ x: null, y: null });
    picker.focus();
  }
});

window.addEventListener("popstate", followAddress);

// Calls locate(image, extent) for an [x, y], and chooses the nearest point on show.
function choosePoint(locate) {
  const image = picker.querySelector("img");
  if (!image) return;
  const extent = Number(image.dataset.extent);
  const onShow = (value) => Math.min(Math.max(value, -extent), extent).toFixed(2);
  const [x, y] = locate(image, extent).map(onShow);
  change({ x, y });
}

picker.addEventListener("click", (event) =>
  choosePoint((image) => {
    const [[left, bottom], [right, top]] = JSON.parse(image.dataset.corners);
    const box = image.getBoundingClientRect();
    return [
      left + ((event.clientX - box.left) / box.width) * (right - left),
      top + ((event.clientY - box.top) / box.height) * (bottom - top),
    ];
  }),
);

picker.addEventListener("keydown", (event) => {
  if (event.key === "Escape") change({ x: null, y: null });
  if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [across, up] = ARROWS[event.key];
  choosePoint((image, extent) => [
    Number(state.get("x")) + (across * extent) / STEPS_TO_THE_EDGE,
    Number(state.get("y")) + (up * extent) / STEPS_TO_THE_EDGE,
  ]);
});

Shiny.addCustomMessageHandler("accepted", onReply);
$(document).on("shiny:disconnected", () => (document.getElementById("stopped").hidden = false));

await Shiny.initializedPromise;
// Plots are drawn for the width that they get, so that their text keeps its size.
const sendWidth = () => Shiny.setInputValue("width", 10 * Math.floor(picker.clientWidth / 10));
sendWidth();
new ResizeObserver(sendWidth).observe(picker);
awaitingReply = false;
send();
