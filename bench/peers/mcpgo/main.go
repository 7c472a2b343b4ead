// Command mcpgo is the benchmark's hand-written server on mark3labs/mcp-go.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"mcpproxy/bench/peers/work"
)

func main() {
	if err := run(work.ParseOptions()); err != nil {
		log.Fatal(err)
	}
}

func run(o work.Options) error {
	s := server.NewMCPServer("mcp-go", "1.0.0", server.WithToolCapabilities(false), server.WithInputSchemaValidation())
	switch o.App {
	case "local":
		s.AddTool(searchTool("search"), search)
		s.AddTool(searchTool("search_with_progress"), searchWithProgress)
		s.AddTool(tool("count", "Count records", work.CountSchema), count)
	case "rest":
		addShop(s, work.Shop{URL: o.Upstream, Client: work.NewHTTPClient()})
	case "forward":
		if err := addForwarder(s, o.Upstream+"/mcp"); err != nil {
			return err
		}
	case "catalogue":
		for _, name := range work.Catalogue() {
			s.AddTool(searchTool(name), search)
		}
	default:
		return fmt.Errorf("unknown app %q", o.App)
	}
	if o.Listen == "" {
		return server.ServeStdio(s)
	}
	sessions := server.WithStateLess(true)
	if o.Sessions {
		sessions = server.WithStateful(true)
	}
	return o.ServeHTTP(server.NewStreamableHTTPServer(s, sessions))
}

func tool(name, description, schema string) mcp.Tool {
	return mcp.NewToolWithRawSchema(name, description, json.RawMessage(schema))
}

func searchTool(name string) mcp.Tool { return tool(name, "Search the catalogue", work.SearchSchema) }

// The handlers read arguments with getters, since binding them to a struct would decode them a second time.

func find(req mcp.CallToolRequest) work.Hits {
	return work.Search(work.SearchArgs{Query: req.GetString("query", ""), Limit: new(req.GetInt("limit", 10))})
}

func search(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	return mcp.NewToolResultStructuredOnly(find(req)), nil
}

func searchWithProgress(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	notify := func(progress int, message string) error {
		if req.Params.Meta == nil || req.Params.Meta.ProgressToken == nil {
			return nil
		}
		return server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress", map[string]any{
			"progressToken": req.Params.Meta.ProgressToken, "progress": progress, "total": 1, "message": message,
		})
	}
	if err := notify(0, "start"); err != nil {
		return nil, err
	}
	hits := find(req)
	return mcp.NewToolResultStructuredOnly(hits), notify(1, "done")
}

func count(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	records, _ := req.GetArguments()["records"].([]any)
	return mcp.NewToolResultStructuredOnly(work.Count{Count: len(records)}), nil
}

func addShop(s *server.MCPServer, shop work.Shop) {
	s.AddTool(tool("get_order", "Look up an order", work.OrderSchema),
		func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			body, err := shop.Order(ctx, req.GetString("id", ""))
			if err != nil {
				return mcp.NewToolResultError(err.Error()), nil
			}
			return mcp.NewToolResultText(string(body)), nil
		})
	s.AddTool(tool("order_total", "Total an order", work.OrderSchema),
		func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			total, err := shop.Total(ctx, req.GetString("id", ""))
			if err != nil {
				return mcp.NewToolResultError(err.Error()), nil
			}
			return mcp.NewToolResultStructuredOnly(total), nil
		})
}

func addForwarder(s *server.MCPServer, url string) error {
	backend, err := client.NewStreamableHttpClient(url, transport.WithHTTPBasicClient(work.NewHTTPClient()))
	if err != nil {
		return err
	}
	if err := backend.Start(context.Background()); err != nil {
		return err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "mcp-go", Version: "1.0.0"}}
	if _, err := backend.Initialize(context.Background(), mcp.InitializeRequest{Params: hello}); err != nil {
		return err
	}
	s.AddTool(searchTool("search"), func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		params := mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.RawArguments}
		return backend.CallTool(ctx, mcp.CallToolRequest{Params: params})
	})
	return nil
}
