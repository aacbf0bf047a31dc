const byId = (id) => document.getElementById(id);
const entries = JSON.parse(byId("entries").textContent), video = document.querySelector("video");
const MOST_LISTED = 200;
let entry, cursor;

function best({ classes, found, curve }) {
  if (classes) return `${classes[0][0]} ${classes[0][1].toFixed(2)}`;
  if (curve) return found.length ? `event ${found[0][4].toFixed(2)}` : "";
  return found[0]?.[4] >= least() ? `${found[0][3]} ${found[0][4].toFixed(2)}` : "";
}

// A curve's events have passed the model's own threshold.
const least = () => (entry.curve ? 0 : byId("least").valueAsNumber);

function list() {
  const wanted = byId("search").value.toLowerCase(), has = (text) => text.toLowerCase().includes(wanted);
  const labels = (each) => each.classes?.[0].slice(0, 1) ?? each.found.filter((bar) => bar[4] >= least()).map((bar) => bar[3]);
  const matching = entries.filter((each) => has(each.name) || labels(each).some(has));
  byId("videos").replaceChildren();
  listFrom(matching, 0);
}

function listFrom(matching, first) {
  for (const each of matching.slice(first, first + MOST_LISTED)) {
    const button = add(byId("videos"), "button", each === entry ? "current" : "");
    add(button, "span", "", each.name);
    add(button, "span", "note", best(each));
    button.onclick = () => {
      document.querySelector(".current")?.classList.remove("current");
      button.classList.add("current");
      choose(each);
    };
  }
  const rest = matching.length - first - MOST_LISTED;
  if (rest > 0) {
    add(byId("videos"), "button", "note", `and ${rest.toLocaleString()} more`).onclick = (event) => {
      event.target.remove();
      listFrom(matching, first + MOST_LISTED);
    };
  }
}

function choose(chosen) {
  entry = chosen;
  byId("name").textContent = entry.name;
  byId("screen").hidden = !entry.source;
  byId("trouble").hidden = true;
  byId("controls").hidden = byId("rows").hidden = Boolean(entry.classes);
  byId("least").parentElement.hidden = Boolean(entry.curve);
  if (entry.source) video.src = entry.source;
  else video.pause();
  draw();
}

function draw() {
  byId("timeline").replaceChildren();
  const timeline = drawEntry(byId("timeline"), entry, { least: least(), zoom: 2 ** byId("zoom").valueAsNumber });
  cursor = entry.classes || !entry.source ? null : add(timeline, "div", "cursor");
  if (entry.classes) return;
  timeline.onclick = ({ target, clientX }) => {
    const { left, width } = timeline.getBoundingClientRect();
    seek(Number(target.dataset.start ?? (entry.end * (clientX - left)) / width));
  };
  const shown = entry.found.filter((bar) => bar[4] >= least()).sort((a, b) => a[0] - b[0]);
  byId("least").nextElementSibling.value = least().toFixed(2);
  const held = entry.found.length < entry.count ? `. This page holds only the best ${entry.found.length.toLocaleString()}` : "";
  byId("count").textContent = `${shown.length.toLocaleString()} of ${entry.count.toLocaleString()} shown${held}`;
  const rows = byId("rows").tBodies[0];
  rows.replaceChildren();
  for (const [start, end, , label, score] of shown) {
    const row = add(rows, "tr");
    for (const text of [clock(start, entry), clock(end, entry), label || (entry.curve ? "event" : "")]) add(row, "td", "", text);
    add(row, "td", "share", score.toFixed(3)).style.setProperty("--share", `${100 * score}%`);
    row.onclick = () => seek(start);
  }
  follow();
}

function seek(time) {
  if (entry.source) video.currentTime = time;
}

function follow() {
  if (!cursor) return;
  const time = video.currentTime + 1e-3;
  cursor.style.left = `${100 * Math.min(1, time / entry.end)}%`;
  byId("boxes").replaceChildren();
  entry.paths?.forEach((keys, row) => {
    const [start, end, , label, score] = entry.found[row];
    if (score < least() || time < start || time >= end) return;
    const at = Math.max(0, keys.findLastIndex((key) => key[0] <= time)), from = keys[at], to = keys[at + 1] ?? from;
    const share = Math.max(0, time - from[0]) / (to[0] - from[0] || Infinity);
    const [x1, y1, x2, y2] = from.slice(1).map((value, side) => (value + share * (to[side + 1] - value)) / 10);
    const box = add(byId("boxes"), "div");
    box.style.cssText = `left:${x1}%; top:${y1}%; width:${x2 - x1}%; height:${y2 - y1}%; z-index:${entry.paths.length - row}`;
    box.style.setProperty("--color", colors.get(label));
    add(box, "span", y1 > 9 ? "above" : "", `${label} ${score.toFixed(2)}`);
  });
}

function play() {
  follow();
  if (!video.paused) requestAnimationFrame(play);
}

video.onplay = play;
video.onseeked = follow;
video.onerror = () => (byId("trouble").hidden = false);
video.onloadedmetadata = () => {
  byId("screen").style.setProperty("--aspect", video.videoWidth / video.videoHeight);
  follow();
};
byId("least").oninput = onresize = draw;
byId("zoom").oninput = () => {
  draw();
  byId("timeline").scrollLeft = (cursor?.offsetLeft ?? 0) - byId("timeline").clientWidth / 2;
};
choose(entries[0]);
if (byId("search")) (byId("search").oninput = byId("least").onchange = list)();
