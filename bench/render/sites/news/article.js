// @ts-check
import { defineComponent, h, ref } from "vue";

/** @param {string} url */
const getJSON = async (url) => (await fetch(url)).json();

const date = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

const Comment = defineComponent({
  props: { item: { type: Object, required: true } },
  setup(props) {
    const votes = ref(props.item.cents % 50);
    return () => h("section", { class: "comment", "data-item": props.item.id }, [
      h("img", { src: `/avatar/${props.item.cents % 4}.svg`, alt: "", width: 32, height: 32, loading: "lazy" }),
      h("div", [
        h("b", props.item.name),
        h("time", date.format(props.item.cents * 1e8)),
        h("p", props.item.text),
        h("button", { onClick: () => votes.value++ }, `${votes.value} votes`),
      ]),
    ]);
  },
});

export default defineComponent({
  props: { id: { type: String, required: true } },
  setup(props) {
    const title = ref("Loading");
    const comments = ref(/** @type {{id: string, text: string}[]} */ ([]));
    getJSON(`/api/page/${props.id}`).then(async (page) => {
      document.title = title.value = page.title;
      comments.value = await getJSON(page.items);
    });
    return () => h("main", [
      h("h1", title.value),
      h("article", comments.value.slice(0, 12).map((item) => h("p", item.text.repeat(4)))),
      h("div", comments.value.map((item) => h(Comment, { key: item.id, item }))),
    ]);
  },
});
