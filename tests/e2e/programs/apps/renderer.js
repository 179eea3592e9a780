// A Markdown service. OpenTelemetry's HTTP instrumentation times each request, and each scrape too.
const { PrometheusExporter } = require("@opentelemetry/exporter-prometheus");
const { HttpInstrumentation } = require("@opentelemetry/instrumentation-http");
const { MeterProvider } = require("@opentelemetry/sdk-metrics");
const markdown = require("markdown-it")({ linkify: true, typographer: true });

new HttpInstrumentation().setMeterProvider(new MeterProvider({ readers: [new PrometheusExporter()] }));

const SECTION = '## A "heading"\n\nSome *stressed* text, `code` and a [link](/there).\n\n- one\n- two\n\n';

require("http") // only now, so that it is instrumented
  .createServer((request, response) => {
    const size = Number(new URLSearchParams(request.url.split("?")[1]).get("size"));
    response.end(markdown.render(SECTION.repeat(5 * size)));
  })
  .listen(8080);
