// Command gosdk is the benchmark's hand-written server on the official Go SDK.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpproxy/bench/peers/work"
)

func main() {
	if err := run(work.ParseOptions()); err != nil {
		log.Fatal(err)
	}
}

func run(o work.Options) error {
	self := &mcp.Implementation{Name: "go-sdk", Version: "1.0.0"}
	s := mcp.NewServer(self, nil)
	switch o.App {
	case "local":
		mcp.AddTool(s, searchTool("search"), search)
		mcp.AddTool(s, searchTool("search_with_progress"), searchWithProgress)
		mcp.AddTool(s, tool("count", "Count records", work.CountSchema), count)
		if err := mcp.AddReceivingCustomMethod(s, "acme/search", searchMethod); err != nil {
			return err
		}
	case "rest":
		addShop(s, work.Shop{URL: o.Upstream, Client: work.NewHTTPClient()})
	case "forward":
		if err := addForwarder(s, mcp.NewClient(self, nil), o.Upstream+"/mcp"); err != nil {
			return err
		}
	case "catalogue":
		for _, name := range work.Catalogue() {
			mcp.AddTool(s, searchTool(name), search)
		}
	default:
		return fmt.Errorf("unknown app %q", o.App)
	}
	if o.Listen == "" {
		return s.Run(context.Background(), &mcp.StdioTransport{})
	}
	// The SDK speaks 2026-07-28 only when stateless. Plain JSON is its cheaper answer, but carries no notifications.
	options := &mcp.StreamableHTTPOptions{Stateless: !o.Sessions, JSONResponse: !o.Stream}
	return o.ServeHTTP(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, options))
}

func tool(name, description, schema string) *mcp.Tool {
	return &mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema)}
}

func searchTool(name string) *mcp.Tool { return tool(name, "Search the catalogue", work.SearchSchema) }

// The handlers return any, since a typed output would be validated, which the other servers do not do.

func search(_ context.Context, _ *mcp.CallToolRequest, args work.SearchArgs) (*mcp.CallToolResult, any, error) {
	return nil, work.Search(args), nil
}

func searchWithProgress(ctx context.Context, req *mcp.CallToolRequest, args work.SearchArgs) (*mcp.CallToolResult, any, error) {
	notify := func(progress float64, message string) error {
		token := req.Params.GetProgressToken()
		if token == nil {
			return nil
		}
		return req.Session.NotifyProgress(ctx,
			&mcp.ProgressNotificationParams{ProgressToken: token, Progress: progress, Total: 1, Message: message})
	}
	if err := notify(0, "start"); err != nil {
		return nil, nil, err
	}
	hits := work.Search(args)
	return nil, hits, notify(1, "done")
}

// countArgs leave out the records' fields, which the schema has checked and the tool does not read.
type countArgs struct {
	Records []struct{} `json:"records"`
}

func count(_ context.Context, _ *mcp.CallToolRequest, args countArgs) (*mcp.CallToolResult, any, error) {
	return nil, work.Count{Count: len(args.Records)}, nil
}

type searchParams struct {
	mcp.ParamsBase
	Query *string `json:"query"`
	Limit *int    `json:"limit"`
}

type searchResult struct {
	mcp.ResultBase
	work.Hits
}

// searchMethod checks its params by hand: the SDK takes no schema for a custom method.
func searchMethod(_ context.Context, _ *mcp.ServerSession, p *searchParams) (*searchResult, error) {
	if p == nil || p.Query == nil || p.Limit != nil && (*p.Limit < 0 || *p.Limit > 1000) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "need a query, and a limit from 0 to 1000"}
	}
	return &searchResult{Hits: work.Search(work.SearchArgs{Query: *p.Query, Limit: p.Limit})}, nil
}

func addShop(s *mcp.Server, shop work.Shop) {
	mcp.AddTool(s, tool("get_order", "Look up an order", work.OrderSchema),
		func(ctx context.Context, _ *mcp.CallToolRequest, args work.OrderArgs) (*mcp.CallToolResult, any, error) {
			body, err := shop.Order(ctx, args.ID)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(body)}}}, nil, err
		})
	mcp.AddTool(s, tool("order_total", "Total an order", work.OrderSchema),
		func(ctx context.Context, _ *mcp.CallToolRequest, args work.OrderArgs) (*mcp.CallToolResult, any, error) {
			total, err := shop.Total(ctx, args.ID)
			return nil, total, err
		})
}

func addForwarder(s *mcp.Server, client *mcp.Client, url string) error {
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: work.NewHTTPClient()}
	backend, err := client.Connect(context.Background(), transport, nil)
	if err != nil {
		return err
	}
	mcp.AddTool(s, searchTool("search"),
		func(ctx context.Context, req *mcp.CallToolRequest, args json.RawMessage) (*mcp.CallToolResult, any, error) {
			result, err := backend.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: args})
			return result, nil, err
		})
	return nil
}
