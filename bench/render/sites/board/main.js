// @ts-check
// A dashboard in Svelte: a sortable table, and totals that fade in.
import { mount } from "svelte";
// @ts-expect-error The compiler makes the module.
import App from "./App.svelte";
import "./style.css";

mount(App, { target: /** @type {Element} */ (document.getElementById("app")) });
