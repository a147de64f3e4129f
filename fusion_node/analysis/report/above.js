// The robot from above, in metres. The world stays put, and the picture is centred on the robot.

const FRAMES = DATA.film.frames.map(([at, body, pose, scene, moving]) => ({
  at, body: DATA.film.bodies[body], pose, scene, moving,
}));
const AHEAD_S = 1; // a command is drawn as the path of the robot's leading edge in this time
const TRAIL_S = 20;
const STATES = {
  no_target: "no target", too_close: "too close", free: "fine", cliff: "no floor", contact: "pressed",
};

const frameIndex = (at) => Math.max(bisect(FRAMES.length, (i) => FRAMES[i].at > at + 1e-5) - 1, 0);

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const through = (points) => `M${points.join("L")}`;
const specks = (points) => points.map((point) => `M${point}h0`).join(""); // round caps make these dots
const path = (kind, d, more) => svg("path", { class: kind, d, ...more });
const polar = (x, y, length, angle) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];

function shape([kind, points, r]) {
  const [[cx, cy]] = points;
  return points.length > 1 ? path(kind, through(points)) : svg("circle", { class: kind, cx, cy, r });
}

function commandPath([speed, turn], outline) {
  const xs = outline.map(([x]) => x);
  const edge = speed < 0 ? Math.min(...xs) : Math.max(...xs);
  return Array.from({ length: 21 }, (_, step) => {
    const [length, half] = [(speed * AHEAD_S * step) / 20, (turn * AHEAD_S * step) / 40];
    return polar(...polar(0, 0, half ? (length * Math.sin(half)) / half : length, half), edge, 2 * half);
  });
}

function sensorMarks([name, kind, x, y, yaw, half, reach], [state, distance, flat]) {
  const points = Array.from({ length: flat.length / 2 }, (_, i) => [flat[2 * i] / 100, flat[2 * i + 1] / 100]);
  const marks = [path("seat", specks([[x, y]]))];
  if (kind === "range" || (kind === "scan" && half < 3)) {
    const length = state === "too_close" ? 0.15 : (distance ?? reach);
    const rim = Array.from({ length: 17 }, (_, step) => polar(x, y, length, yaw + half * (step / 8 - 1)));
    marks.push(path("cone", `${through([[x, y], ...rim])}Z`));
  }
  if (points.length) marks.push(state === "scan" ? path("hits", specks(points)) : path("arc", through(points)));
  return svg("g", { class: `sensor ${kind} ${state}`, color: colour(name) }, svg("title", {}, name), ...marks);
}

function drawAbove(at, across) {
  const index = frameIndex(at);
  const { body, pose: [x, y, heading], scene, moving } = FRAMES[index];
  const places = (solid) => specks(scene.places.filter((place) => place[2] === solid).map(([px, py]) => [px, py]));
  const robot = svg(
    "g", { id: "robot", transform: `translate(${x} ${y}) rotate(${(heading * 180) / Math.PI})` },
    path("footprint", `${through(body.outline_m)}ZM0,0H${Math.max(...body.outline_m.map(([px]) => px))}`),
    ...body.seats.map((seat, i) => sensorMarks(seat, scene.looks[i])),
    ...["wanted", "allowed"].filter((name) => scene[name]).map((name) =>
      path(name, through(commandPath(scene[name], body.outline_m))),
    ),
    path("place", places(true)),
    path("place faint", places(false)),
  );
  if (scene.cut_at) robot.append(shape(["cut", [scene.cut_at], across / 45]));

  let first = index; // the trail ends where scenes were left out
  while (first && FRAMES[first].at - FRAMES[first - 1].at < 1 && at - FRAMES[first].at < TRAIL_S) first--;
  const trail = FRAMES.slice(first, index + 1).map(({ pose }) => pose.slice(0, 2));
  const lines = Array.from({ length: Math.ceil(across) + 2 }, (_, i) => i - Math.ceil(across / 2));
  const grid = lines.flatMap((i) => [
    `M${Math.floor(x) + i},${y - across}v${2 * across}`, `M${x - across},${Math.floor(y) + i}h${2 * across}`,
  ]);
  const world = [...(DATA.film.world ?? []), ...moving].map(shape);
  $("picture").setAttribute("viewBox", [-across / 2, -across / 2, across, across].join(" "));
  $("picture").replaceChildren(
    svg("g", { transform: `scale(1 -1) translate(${-x} ${-y})` },
      path("grid", grid.join("")), ...world, path("trail", through(trail)), robot,
    ),
  );
  describeScene(FRAMES[index], at);
}

function describeScene({ at: shot, body, scene }, at) {
  const off = Math.abs(at - shot) > 0.5 ? `, the last scene kept before ${timeText(at)}` : "";
  $("when").textContent = timeText(shot) + off;
  const motion = ([speed, turn]) => `${speed.toFixed(2)} m/s, ${turn.toFixed(2)} rad/s`;
  const rows = scene.wanted ? ["wanted", "allowed"].map((name) => element("div", chip(name), motion(scene[name]))) : [];
  $("command").replaceChildren(...rows, scene.cut ? `Cut by ${scene.cut}` : scene.wanted ? "" : "No command");
  $("looks").replaceChildren(...body.seats.map(([name], i) => {
    const [state, distance, flat] = scene.looks[i];
    const words = { echo: `${distance?.toFixed(2)} m`, scan: counted(flat.length / 2, "point"), ...STATES }[state];
    const made = chip(`${name}: ${words ?? state}`);
    made.style.setProperty("--colour", colour(name));
    return made;
  }));
}
