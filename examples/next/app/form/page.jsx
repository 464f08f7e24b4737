// @ts-check
import { revalidatePath, updateTag } from "next/cache";

async function refresh() {
  "use server";
  revalidatePath("/");
  updateTag("version");
}

export default function Form() {
  return (
    <form action={refresh}>
      <button>Revalidate</button>
    </form>
  );
}
