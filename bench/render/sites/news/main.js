// @ts-check
// A news site in Vue. The article's code is loaded on demand, and the layout
// uses a transition, a sticky header and a scroll listener.
import { Transition, createApp, h, onMounted, ref } from "vue";
import { RouterLink, RouterView, createRouter, createWebHistory } from "vue-router";
import "./style.css";

const router = createRouter({
  history: createWebHistory(),
  routes: [{ path: "/page/:id", component: () => import("./article.js"), props: true }],
});

const sections = ["World", "Business", "Science", "Culture", "Sport", "Travel"];

createApp({
  setup() {
    const scrolled = ref(false);
    onMounted(() => addEventListener("scroll", () => (scrolled.value = scrollY > 40), { passive: true }));
    return () => [
      h("header", { class: { scrolled: scrolled.value } }, sections.map((name, i) => h(RouterLink, { to: `/page/${i}` }, () => name))),
      h(RouterView, null, {
        default: (/** @type {{Component: any}} */ { Component }) => h(Transition, { name: "fade" }, () => Component),
      }),
    ];
  },
}).use(router).mount("#app");
