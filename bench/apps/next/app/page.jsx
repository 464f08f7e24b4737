import Link from "next/link";

export default function Home() {
  return <Link href="/product/1">Product 1</Link>;
}
