// A button with `data-copy` copies the text that stands before it.

async function copy({ target }) {
  const button = target.closest("button[data-copy]");
  if (!button) return;
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Over plain HTTP, a page has no `navigator.clipboard`.
    getSelection().selectAllChildren(source);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
}

document.addEventListener("click", copy);
