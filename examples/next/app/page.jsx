// @ts-check

// A static page. Its version changes on revalidatePath("/").
export default function Home() {
  return <p>{`Version ${crypto.randomUUID()}`}</p>;
}
