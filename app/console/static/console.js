// The console works without this. It only saves reloading a page of progress, and ticking boxes one by one.

const elapsed = document.querySelector("[data-elapsed]");
if (elapsed) {
  const began = Date.now() - 1000 * Number(elapsed.textContent);
  const poll = async () => {
    elapsed.textContent = Math.round((Date.now() - began) / 1000);
    // The page redirects once the work is done.
    const reply = await fetch(location.href, { redirect: "manual" }).catch(() => null);
    if (reply && !reply.ok) location.reload();
    else setTimeout(poll, 1000);
  };
  setTimeout(poll, 500);
}

for (const all of document.querySelectorAll("[data-tick-all]")) {
  all.hidden = false;
  all.addEventListener("click", () => {
    for (const box of all.form.querySelectorAll(`input[name="${all.dataset.tickAll}"]`)) box.checked = true;
  });
}

document.querySelector("[data-announce]")?.focus();
