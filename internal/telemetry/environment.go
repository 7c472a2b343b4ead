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

// FindCollector gives the collector that the config names, or else that OpenTelemetry's variables do, or nil. Cfg may be nil.
// Headers hold a collector's key, so they come only from where its address does.
func FindCollector(cfg *config.Tracing, getenv func(string) string) (*Collector, error) {
	switch {
	case cfg != nil && cfg.OTLP != "":
		return collectorInConfig(cfg), nil
	case strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true"), !strings.Contains(cmp.Or(getenv("OTEL_TRACES_EXPORTER"), "otlp"), "otlp"):
		return nil, nil
	case exporterVariable(getenv, "ENDPOINT") != "":
		return collectorInVariables(getenv)
	case cfg != nil:
		return nil, errors.New("tracing needs otlp, or OTEL_EXPORTER_OTLP_ENDPOINT")
	}
	return nil, nil
}

func collectorInConfig(cfg *config.Tracing) *Collector {
	address, _ := url.Parse(cfg.OTLP) // checked at load
	if !strings.HasSuffix(address.Path, tracesPath) {
		address = address.JoinPath(tracesPath)
	}
	header := http.Header{}
	for _, e := range cfg.Headers {
		header.Set(e.Key, e.Value)
	}
	return &Collector{URL: address, Header: header}
}

// collectorInVariables never quotes a variable in an error, since it may hold a key.
// https://opentelemetry.io/docs/specs/otel/protocol/exporter/
func collectorInVariables(getenv func(string) string) (*Collector, error) {
	address, err := url.Parse(exporterVariable(getenv, "ENDPOINT"))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be URLs that start with http:// or https://")
	}
	if exporterVariable(getenv, "PROTOCOL") == "grpc" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL is grpc; set it to http/protobuf, and the endpoint to the collector's HTTP port, usually 4318")
	}
	// The endpoint for traces is used as it is.
	if getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		address = address.JoinPath(tracesPath)
	}
	header, err := parseHeaders(exporterVariable(getenv, "HEADERS"))
	if err != nil {
		return nil, err
	}
	return &Collector{URL: address, Header: header}, nil
}

// exporterVariable reads the form of a variable that is for traces, or else the one for all signals.
func exporterVariable(getenv func(string) string, name string) string {
	return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
}

// parseHeaders reads NAME=VALUE pairs between commas, with percent-encoded values.
func parseHeaders(text string) (http.Header, error) {
	header := http.Header{}
	for i, pair := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("entry %d of OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE with a percent-encoded value", i+1)
		}
		header.Set(name, value)
	}
	return header, nil
}
