<script>
  import { fade } from "svelte/transition";

  let title = $state("Loading");
  let orders = $state([]);
  let by = $state("cents");
  const sorted = $derived(orders.toSorted((a, b) => (a[by] > b[by] ? 1 : -1)));
  const total = $derived(orders.reduce((sum, order) => sum + order.cents, 0));

  async function load() {
    const page = await (await fetch(`/api${location.pathname}`)).json();
    title = page.title;
    orders = await (await fetch(page.items)).json();
  }
  load();
</script>

<svelte:head><title>{title}</title></svelte:head>

<h1>{title}</h1>
{#if orders.length}
  <p class="total" transition:fade>{orders.length} orders, worth {(total / 100).toFixed(2)}</p>
{/if}
<table>
  <thead>
    <tr>{#each ["name", "text", "tags", "cents"] as column}<th><button onclick={() => (by = column)}>{column}</button></th>{/each}</tr>
  </thead>
  <tbody>
    {#each sorted as order (order.id)}
      <tr data-item={order.id} class:large={order.cents > 15000}>
        <td><a href="/order/{order.id}">{order.name}</a></td>
        <td>{order.text}</td>
        <td>{#each order.tags as tag}<span>{tag}</span>{/each}</td>
        <td>{(order.cents / 100).toFixed(2)}</td>
      </tr>
    {/each}
  </tbody>
</table>

<style>
  table { border-collapse: collapse; font: 14px/1.4 sans-serif; }
  td, th { padding: 6px 12px; border-bottom: 1px solid #ddd; text-align: left; }
  span { margin-right: 4px; padding: 1px 6px; border-radius: 4px; background: #eee; }
  .large { font-weight: bold; }
  .total { font-size: 24px; }
</style>
