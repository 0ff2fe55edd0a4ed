// Lets the page be installed. The manifest has no key, so the browser stores that for `launch.js`.

// Safari gives an installed page storage of its own. Without a manifest it keeps the page's address instead.
if (!("standalone" in navigator)) {
  document.head.append(Object.assign(document.createElement("link"), { rel: "manifest", href: "/app/manifest.json" }));
}

const remember = () => localStorage.setItem("panekeep-page", location.pathname);
// Only a browser that has the app stores the key, and a visit with a new key replaces it.
addEventListener("appinstalled", remember);
if (localStorage.getItem("panekeep-page") !== null) remember();
