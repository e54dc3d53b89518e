// Ready-made covers. Each is one stroke, in the photo's pixels, that is placed by the points of the explanation.

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const centreOf = (pairs) => ["x", "y"].map((axis) => mean(pairs.map(({ probe }) => probe[axis])));

/** Returns a stroke through `centre`. Its length and its width are multiples of the vector `across`. */
function stroke(centre, across, length, width) {
  const end = (side) => centre.map((each, axis) => each + (side * length * across[axis]) / 2);
  return { points: [end(-1), end(1)], width: width * Math.hypot(...across) };
}

function faceCovers(pairs) {
  const parts = ["right_eye", "left_eye", "mouth"].map((name) => pairs.filter(({ region }) => region === name));
  // A model may know only the whole face.
  if (parts.some((each) => !each.length)) return {};
  const [right, left, mouth] = parts.map(centreOf);
  const across = left.map((each, axis) => each - right[axis]);
  const between = left.map((each, axis) => (each + right[axis]) / 2);
  return { "Cover the mouth": stroke(mouth, across, 0.7, 1.15), "Cover the eyes": stroke(between, across, 1.7, 0.8) };
}

function irisCovers(pairs) {
  const [x, y] = centreOf(pairs);
  const radius = Math.max(...pairs.map(({ probe }) => Math.hypot(probe.x - x, probe.y - y)));
  return { "Lower the lid": stroke([x, y - 0.95 * radius], [radius, 0], 2.7, 1.2) };
}

/** Returns each cover's stroke by its label. */
export const coversOf = (pairs, modality) => (modality === "iris" ? irisCovers : faceCovers)(pairs);
