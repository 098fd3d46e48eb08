(async () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  // Swagger UI has its own name for the dark theme.
  const followTheme = () => {
    const dark = root.classList.contains("dark") || (system.matches && !root.classList.contains("light"));
    if (root.classList.contains("dark-mode") !== dark) root.classList.toggle("dark-mode");
  };
  followTheme();
  system.addEventListener("change", followTheme);
  new MutationObserver(followTheme).observe(root, { attributeFilter: ["class"] });

  const page = document.getElementById("api");
  const spec = await (await fetch(page.dataset.schema)).json();
  // The organisation and the project are given once, at the top, and not in every call.
  const prefix = "/api/v1/orgs/{org}/projects/{project}";
  const variables = { org: { default: "demo" }, project: { default: "support-agent" } };
  spec.servers = [{ url: location.origin + prefix, variables }];
  spec.paths = Object.fromEntries(Object.entries(spec.paths).map(([path, calls]) => [path.replace(prefix, ""), calls]));
  for (const call of Object.values(spec.paths).flatMap(Object.values)) {
    call.parameters = call.parameters.filter((parameter) => !(parameter.in === "path" && parameter.name in variables));
  }

  SwaggerUIBundle({
    spec,
    domNode: page,
    deepLinking: true,
    // Long lists are drawn only near the window, so the browser's own search cannot find a call.
    filter: true,
    defaultModelsExpandDepth: -1,
    // The default sends the description to swagger.io.
    validatorUrl: null,
    requestInterceptor(request) {
      if (!request.headers["X-API-Key"] && !request.headers.Authorization) request.headers["X-CSRFToken"] = assay.csrfToken();
      return request;
    },
  });
})();
