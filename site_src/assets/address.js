// A table's filter is also called `q`, which the theme takes for its own search. This runs before the theme looks.
{
  const address = new URL(location);
  if (address.searchParams.has("q") && document.querySelector("[data-board], [data-listing]")) {
    address.searchParams.set("find", address.searchParams.get("q"));
    address.searchParams.delete("q");
    history.replaceState(null, "", address);
  }
}
