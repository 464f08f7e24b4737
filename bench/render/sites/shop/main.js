// @ts-check
// A shop in React. A page fetches its category, then that category's products.
import { createElement as h, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import "./style.css";

/** @typedef {{id: string, name: string, text: string, cents: number, tags: string[]}} Item */

const money = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {string | undefined} url */
function useJSON(url) {
  const [data, setData] = useState(/** @type {any} */ (null));
  useEffect(() => {
    if (url) fetch(url).then((reply) => reply.json()).then(setData);
  }, [url]);
  return data;
}

/** @param {{item: Item}} props */
function Card({ item }) {
  const [count, setCount] = useState(0);
  return h("li", { className: "card", "data-item": item.id },
    h("h3", null, h("a", { href: `/item/${item.id}` }, item.name)),
    h("p", null, item.text),
    h("div", { className: "tags" }, item.tags.map((tag) => h("span", { key: tag }, tag))),
    h("strong", null, money.format(item.cents / 100)),
    h("button", { onClick: () => setCount(count + 1) }, count ? `${count} in the basket` : "Add to basket"));
}

function App() {
  const page = useJSON(`/api${location.pathname}`);
  const items = useJSON(page?.items);
  useEffect(() => {
    if (page) document.title = page.title;
  }, [page]);
  return h("div", null,
    h("nav", null, Array.from({ length: 12 }, (_, i) => h("a", { key: i, href: `/page/${i}` }, `Aisle ${i}`))),
    h("h1", null, page?.title ?? "Loading"),
    items
      ? h("ul", { className: "grid" }, items.map((/** @type {Item} */ item) => h(Card, { key: item.id, item })))
      : h("div", { className: "spinner" }),
    h("footer", null, "Prices include tax."));
}

createRoot(/** @type {Element} */ (document.getElementById("app"))).render(h(App));
