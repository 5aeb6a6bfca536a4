// Each visible piece of text, with WCAG's ratio of its luminance to that of its background.
() => {
  const luminance = (colour) => {
    const [red, green, blue] = colour.match(/[\d.]+/g).map((channel) => {
      const share = channel / 255;
      return share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4;
    });
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const background = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
  };
  const hasText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  return [...document.body.querySelectorAll(":not(title, :disabled)")]
    .filter((element) => element.checkVisibility() && hasText(element))
    .map((element, index) => {
      const { color, fill } = getComputedStyle(element);
      const ink = element instanceof SVGElement ? fill : color;
      const [low, high] = [ink, background(element)].map(luminance).sort((a, b) => a - b);
      return [`${index} ${element.textContent.slice(0, 40)}`, (high + 0.05) / (low + 0.05)];
    });
}
