// The cards that show each model's images, the enlarged view, and downloads.

const MAX_SLUG_LENGTH = 80;
const viewer = root.querySelector("dialog");

function createElement(tagName, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tagName), properties);
  node.append(...children);
  return node;
}

function toSlug(text) {
  const words = text.match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.join("-").slice(0, MAX_SLUG_LENGTH);
}

/** Save the PNG at `url`, named after the caption and name of `model`, `seed` and `suffix`. */
function downloadImage(url, model, seed, suffix = "") {
  const download = `${toSlug(model.text)}-${toSlug(model.name)}-seed${seed}${suffix}.png`;
  createElement("a", { href: url, download }).click();
}

/** Return a PNG data URL of the square `images` in two columns. */
function composeGrid(images) {
  const size = images[0].naturalWidth;
  const height = size * Math.ceil(images.length / 2);
  const canvas = createElement("canvas", { width: 2 * size, height });
  for (const [index, image] of images.entries()) {
    canvas.getContext("2d").drawImage(image, size * (index % 2), size * Math.floor(index / 2));
  }
  return canvas.toDataURL();
}

/** Enlarge image `index` of `model`, which was generated with `seed`. */
function openViewer(model, index, seed) {
  const suffix = index ? `-${index + 1}` : "";
  const { stage1, stage2 } = model.images[index];
  viewer.querySelector("h2").textContent = model.label;
  viewer.querySelector("p").textContent = model.text;
  Object.assign(viewer.querySelector(".stage1"), { src: stage1, alt: "Stage I" });
  Object.assign(viewer.querySelector(".stage2"), { src: stage2, alt: "Stage II" });
  viewer.querySelector("#download-stage1").onclick = () =>
    downloadImage(stage1, model, seed, `${suffix}-stage1`);
  viewer.querySelector("#download-stage2").onclick = () =>
    downloadImage(stage2, model, seed, suffix);
  viewer.showModal();
}

function createCard(model, seed) {
  const isGrid = model.images.length > 1;
  const images = model.images.map(({ stage2 }) =>
    createElement("img", { src: stage2, alt: `${model.label}, Stage II: ${model.text}` }),
  );
  const imageButtons = images.map((image, index) => {
    const onclick = () => openViewer(model, index, seed);
    return createElement("button", { type: "button", title: "Enlarge", onclick }, image);
  });
  const downloadButton = createElement("button", { type: "button" }, "Download");
  downloadButton.ariaLabel = `Download ${model.label}`;
  downloadButton.onclick = () =>
    isGrid
      ? downloadImage(composeGrid(images), model, seed, "-noises")
      : downloadImage(images[0].src, model, seed);
  const actions = createElement("div", { className: "actions" }, downloadButton);
  if (!isGrid) {
    const properties = { src: model.images[0].stage1, alt: `${model.label}, Stage I` };
    actions.prepend(createElement("img", properties), createElement("small", {}, "Stage I"));
  }
  return createElement(
    "figure",
    { className: isGrid ? "card several" : "card" },
    createElement("figcaption", { title: model.label }, model.label),
    createElement("div", { className: "images" }, ...imageButtons),
    actions,
  );
}

/** Replace the cards in `container` with those of `models`, generated with `seed`. */
function showCards(container, models, seed) {
  container.replaceChildren(...models.map((model) => createCard(model, seed)));
  container.dataset.count = models.length;
  container.ariaBusy = "false";
}

viewer.addEventListener("click", ({ target }) => {
  if (target === viewer || target.id === "close-viewer") viewer.close();
});
