// Takes the installed app to the page.

const page = localStorage.getItem("panekeep-page");
if (page) location.replace(page);
// Some browsers never say that they have installed the app. The empty value asks `install.js` for the key.
else localStorage.setItem("panekeep-page", "");
