package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
)

const uploadTimeout = 10 * time.Second

// uploader posts batches of spans to a collector. It takes the place of OpenTelemetry's otlptracehttp, which links
// all of gRPC into the binary and reports failures through a global.
type uploader struct {
	url     string
	header  http.Header
	client  *http.Client
	log     *zap.Logger
	failing atomic.Bool
}

func newUploader(to *Collector, log *zap.Logger) *uploader {
	u := &uploader{url: to.URL.String(), header: to.Header.Clone(), log: log, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}, Timeout: uploadTimeout,
		// The headers hold a key, which is for this collector alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	u.header.Set("Content-Type", "application/x-protobuf")
	return u
}

func (*uploader) Start(context.Context) error { return nil }

func (u *uploader) Stop(context.Context) error {
	u.client.CloseIdleConnections()
	return nil
}

// UploadTraces drops a batch that the collector does not take, and logs once for each outage.
func (u *uploader) UploadTraces(ctx context.Context, spans []*otlp.ResourceSpans) error {
	switch err := u.post(ctx, spans); {
	case u.failing.Swap(err != nil) == (err != nil):
	case err != nil:
		u.log.Warn("the trace collector fails, so spans are dropped", zap.Error(err))
	default:
		u.log.Info("the trace collector takes spans again")
	}
	return nil
}

func (u *uploader) post(ctx context.Context, spans []*otlp.ResourceSpans) error {
	// On the wire this is an ExportTraceServiceRequest.
	body, err := proto.Marshal(&otlp.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = u.header.Clone()
	resp, err := u.client.Do(req)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which may hold a key
	}
	defer func() { _ = resp.Body.Close() }()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // only to keep the connection
	if resp.StatusCode >= 300 {
		return fmt.Errorf("it answered %d; it must take OTLP over HTTP, usually on port 4318", resp.StatusCode)
	}
	return nil
}
