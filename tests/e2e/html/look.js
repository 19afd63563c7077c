// What a reader can see of the page. look.py evaluates it in the browser.
(() => {
  const charts = [...document.querySelectorAll("svg")].filter((svg) => svg.checkVisibility());
  const texts = charts.flatMap((svg) => [...svg.querySelectorAll("text")]);
  const isClipped = (text) => {
    const [inner, outer] = [text, text.ownerSVGElement].map((e) => e.getBoundingClientRect());
    return inner.left < outer.left - 1 || inner.right > outer.right + 1;
  };
  const isSvg = (link) =>
    !new DOMParser()
      .parseFromString(atob(link.href.split(",")[1]), "image/svg+xml")
      .querySelector("parsererror");
  const size = (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
  const root = document.documentElement;
  return {
    heading: document.querySelector("h1").textContent,
    text: document.body.innerText,
    background: getComputedStyle(document.body).backgroundColor,
    height: root.scrollHeight,
    scrolls_sideways: root.scrollWidth > root.clientWidth,
    charts: charts.map((svg) => svg.getAttribute("aria-label")),
    clipped_text: texts.filter(isClipped).map((text) => text.textContent),
    smallest_text_px: texts.map(size).reduce((a, b) => Math.min(a, b), 99),
    broken_downloads: charts.filter((svg) => !isSvg(svg.parentNode.querySelector("a[download]"))).length,
  };
})();
