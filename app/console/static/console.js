// The console works without this. It shows that a slow page is on its way, and saves some clicks.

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

const waiting = document.querySelector(".waiting");
if (waiting) {
  let timer;
  const stop = () => {
    clearTimeout(timer);
    waiting.hidden = true;
  };
  const wait = () => {
    stop();
    timer = setTimeout(() => (waiting.hidden = false), 700);
  };
  // A download leaves the page in place, so only a fetch can tell when it has arrived.
  const download = async (form) => {
    const body = new URLSearchParams(new FormData(form));
    let reply = await fetch(form.action, { method: "POST", body }).catch(() => null);
    while (reply?.ok && reply.url.includes("/work/")) {
      await new Promise((wake) => setTimeout(wake, 500));
      reply = await fetch(reply.url).catch(() => null);
    }
    const name = reply?.headers.get("content-disposition")?.match(/filename="(.*)"/)[1];
    const file = name && (await reply.blob().catch(() => null));
    if (!file) return form.submit(); // So that a page says what is wrong.
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    stop();
  };
  addEventListener("pageshow", stop);
  addEventListener("keydown", (event) => event.key === "Escape" && stop());
  addEventListener("click", (event) => {
    const elsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!elsewhere && event.target.closest("a[href^='/']:not([data-download])")) wait();
  });
  addEventListener("submit", (event) => {
    wait();
    if ("download" in event.target.dataset) {
      event.preventDefault();
      download(event.target);
    }
  });
}

for (const all of document.querySelectorAll("[data-tick-all]")) {
  all.hidden = false;
  all.addEventListener("click", () => {
    for (const box of all.form.querySelectorAll(`input[name="${all.dataset.tickAll}"]`)) box.checked = true;
  });
}

// On a narrow screen a table's rows are stacked, and each cell then needs its column's name.
for (const table of document.querySelectorAll(".scroll table")) {
  const columns = [...table.querySelectorAll("th")].map((th) => (th.querySelector(".unseen") ? "" : th.textContent));
  for (const cell of table.querySelectorAll("td")) cell.dataset.column = columns[cell.cellIndex];
  table.classList.add("stacks");
}
const menu = document.querySelector(".side nav");
if (menu) menu.scrollLeft = (menu.querySelector("[aria-current]")?.offsetLeft ?? 0) - 60;

document.querySelector("[data-announce]")?.focus();
