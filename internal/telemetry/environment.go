package telemetry

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"mcpproxy/config"
)

const tracesPath = "/v1/traces"

// Collector is where spans go.
type Collector struct {
	URL    *url.URL
	Header http.Header
}

// FindCollector gives the collector that the config names, or else that OpenTelemetry's variables do. It gives nil if there
// is none. Cfg may be nil. An error never quotes a variable, which may hold a key.
// https://opentelemetry.io/docs/specs/otel/protocol/exporter/
func FindCollector(cfg *config.Tracing, getenv func(string) string) (*Collector, error) {
	given := cmp.Or(cfg, &config.Tracing{})
	address, err := endpointVariable(getenv)
	collector := &Collector{URL: address, Header: http.Header{}}
	exporter, protocol := cmp.Or(getenv("OTEL_TRACES_EXPORTER"), "otlp"), exporterVariable(getenv, "PROTOCOL")
	switch {
	case given.OTLP != "":
		collector.URL, _ = url.Parse(given.OTLP) // checked at load
		if !strings.HasSuffix(collector.URL.Path, tracesPath) {
			collector.URL = collector.URL.JoinPath(tracesPath)
		}
	case strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true"), !strings.Contains(exporter, "otlp"):
		return nil, nil
	case err != nil:
		return nil, err
	case address == nil && cfg != nil:
		return nil, errors.New("tracing needs otlp, or OTEL_EXPORTER_OTLP_ENDPOINT")
	case address == nil:
		return nil, nil
	case protocol == "grpc":
		return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc; set it to http/protobuf, and the endpoint to the collector's HTTP port, usually 4318")
	}
	// Headers that come with another endpoint hold that collector's key.
	if err == nil && (address == nil || address.Scheme == collector.URL.Scheme && address.Host == collector.URL.Host) {
		collector.Header, err = parseHeaders(exporterVariable(getenv, "HEADERS"))
		if err != nil && given.OTLP == "" {
			return nil, err
		}
	}
	for _, e := range given.Headers {
		collector.Header.Set(e.Key, e.Value)
	}
	return collector, nil
}

// exporterVariable reads the form of a variable that is for traces, or else the one for all signals.
func exporterVariable(getenv func(string) string, name string) string {
	return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
}

// endpointVariable gives nil if none is set. The one for traces is used as it is.
func endpointVariable(getenv func(string) string) (*url.URL, error) {
	text := exporterVariable(getenv, "ENDPOINT")
	if text == "" {
		return nil, nil
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be URLs that start with http:// or https://")
	}
	if getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		address = address.JoinPath(tracesPath)
	}
	return address, nil
}

// parseHeaders reads NAME=VALUE pairs between commas, with percent-encoded values. With an error it gives no headers.
func parseHeaders(text string) (http.Header, error) {
	header := http.Header{}
	for i, pair := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return http.Header{}, fmt.Errorf("entry %d of OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE with a percent-encoded value", i+1)
		}
		header.Set(name, value)
	}
	return header, nil
}
