// Command bare is the benchmark's floor: net/http moving a call's bytes, with no JSON parsed or checked.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"

	"mcpproxy/bench/peers/work"
)

// A handler appends the response to a request.
type handler func(ctx context.Context, request []byte, response *bytes.Buffer) error

func main() {
	if err := run(work.ParseOptions()); err != nil {
		log.Fatal(err)
	}
}

func run(o work.Options) (err error) {
	var h handler
	switch o.App {
	case "local":
		h, err = local()
	case "rest":
		h, err = rest(work.Shop{URL: o.Upstream, Client: work.NewHTTPClient()})
	case "forward":
		h = forward(o.Upstream+"/mcp", work.NewHTTPClient())
	default:
		err = fmt.Errorf("unknown app %q", o.App)
	}
	if err != nil {
		return err
	}
	return o.ServeHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var response bytes.Buffer
		request := make([]byte, max(r.ContentLength, 0))
		_, err := io.ReadFull(r.Body, request)
		if err == nil {
			err = h(r.Context(), request, &response)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		if o.Sessions && r.Header["Mcp-Session-Id"] == nil {
			w.Header().Set("Mcp-Session-Id", "1")
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(response.Bytes()) // the caller reports a broken answer
	}))
}

// answer writes a result, under the id that the benchmark puts ahead of a request's method.
func answer(request, result []byte, response *bytes.Buffer) {
	head, _, _ := bytes.Cut(request, []byte(`"method"`))
	response.Grow(len(request) + len(result))
	response.Write(head)
	response.WriteString(`"result":`)
	response.Write(result)
	response.WriteByte('}')
}

func textContent(text []byte) []map[string]string {
	return []map[string]string{{"type": "text", "text": string(text)}}
}

// local answers the search, as a method or as a tool, with a result that was made at the start.
func local() (handler, error) {
	hits, err := json.Marshal(work.Search(work.SearchArgs{Query: "mcp"}))
	if err != nil {
		return nil, err
	}
	asTool, err := json.Marshal(map[string]any{"content": textContent(hits), "structuredContent": json.RawMessage(hits)})
	return func(_ context.Context, request []byte, response *bytes.Buffer) error {
		if bytes.Contains(request, []byte(`"tools/call"`)) {
			answer(request, asTool, response)
		} else {
			answer(request, hits, response)
		}
		return nil
	}, err
}

// rest fetches the small order for each call, but answers with a result that was made of it at the start.
func rest(shop work.Shop) (handler, error) {
	order, err := shop.Order(context.Background(), "small")
	if err != nil {
		return nil, err
	}
	result, err := json.Marshal(map[string]any{"content": textContent(order)})
	return func(ctx context.Context, request []byte, response *bytes.Buffer) error {
		_, err := shop.Order(ctx, "small")
		answer(request, result, response)
		return err
	}, err
}

// forward passes the request and its response along unread.
func forward(url string, client *http.Client) handler {
	return func(ctx context.Context, request []byte, response *bytes.Buffer) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(request))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		res, err := client.Transport.RoundTrip(req)
		if err != nil {
			return err
		}
		defer func() { _ = res.Body.Close() }()
		_, err = response.ReadFrom(res.Body)
		return err
	}
}
