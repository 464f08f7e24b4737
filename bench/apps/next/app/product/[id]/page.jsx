import Link from "next/link";

export const dynamic = "force-dynamic";

const RELATED = 300;
const price = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {{ id: number }} props */
function Card({ id }) {
  return (
    <li className="card">
      <h2>
        <Link href={`/product/${id}`}>Product {id}</Link>
      </h2>
      <p>{price.format(((id * 7919) % 50000) / 100)}</p>
      <dl>
        <dt>Rating</dt>
        <dd>{"★".repeat(1 + (id % 5))}</dd>
        <dt>In stock</dt>
        <dd>{id % 97}</dd>
      </dl>
    </li>
  );
}

/**
 * A page whose whole cost is React's rendering on the server.
 * @param {{ params: Promise<{ id: string }> }} props
 */
export default async function Product({ params }) {
  const id = Number((await params).id);
  return (
    <main>
      <h1>Product {id}</h1>
      <ul>
        {Array.from({ length: RELATED }, (_, i) => (
          <Card key={i} id={id + i + 1} />
        ))}
      </ul>
      <footer>{`End of /product/${id}.`}</footer>
    </main>
  );
}
