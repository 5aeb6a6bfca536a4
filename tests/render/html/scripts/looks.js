// How each element looks, its colours aside.
(elements) =>
  elements.map((element) => {
    const { fontWeight, boxShadow, strokeWidth, fill } = getComputedStyle(element);
    const pattern = fill.startsWith("url") && document.querySelector(fill.match(/#\w+/)[0]);
    return [fontWeight, boxShadow !== "none", strokeWidth, pattern && pattern.innerHTML];
  })
