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
	s := server.NewMCPServer("mcp-go", "1.0.0",
		server.WithToolCapabilities(false), server.WithInputSchemaValidation(), server.WithRecovery())
	switch o.App {
	case "local":
		s.AddTool(searchTool("search"), mcp.NewStructuredToolHandler(search))
		s.AddTool(searchTool("search_with_progress"), mcp.NewStructuredToolHandler(searchWithProgress))
		s.AddTool(tool("count", "Count records", work.CountSchema), mcp.NewStructuredToolHandler(count))
	case "rest":
		addShop(s, work.Shop{URL: o.Upstream, Client: work.NewHTTPClient()})
	case "forward":
		if err := addForwarder(s, o.Upstream+"/mcp"); err != nil {
			return err
		}
	case "catalogue":
		for _, name := range work.Catalogue() {
			s.AddTool(searchTool(name), mcp.NewStructuredToolHandler(search))
		}
	default:
		return fmt.Errorf("unknown app %q", o.App)
	}
	if o.Listen == "" {
		return server.ServeStdio(s)
	}
	return o.ServeHTTP(server.NewStreamableHTTPServer(s, server.WithStateful(o.Sessions)))
}

func tool(name, description, schema string) mcp.Tool {
	return mcp.NewToolWithRawSchema(name, description, json.RawMessage(schema))
}

func searchTool(name string) mcp.Tool { return tool(name, "Search the catalogue", work.SearchSchema) }

func search(_ context.Context, _ mcp.CallToolRequest, args work.SearchArgs) (work.Hits, error) {
	return work.Search(args), nil
}

func searchWithProgress(ctx context.Context, req mcp.CallToolRequest, args work.SearchArgs) (work.Hits, error) {
	notify := func(progress int, message string) error {
		if req.Params.Meta == nil || req.Params.Meta.ProgressToken == nil {
			return nil
		}
		return server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress", map[string]any{
			"progressToken": req.Params.Meta.ProgressToken, "progress": progress, "total": 1, "message": message,
		})
	}
	if err := notify(0, "start"); err != nil {
		return work.Hits{}, err
	}
	hits := work.Search(args)
	return hits, notify(1, "done")
}

func count(_ context.Context, _ mcp.CallToolRequest, args work.CountArgs) (work.Count, error) {
	return work.Count{Count: len(args.Records)}, nil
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
	s.AddTool(tool("order_total", "Total an order", work.OrderSchema), mcp.NewStructuredToolHandler(
		func(ctx context.Context, _ mcp.CallToolRequest, args work.OrderArgs) (work.Total, error) {
			return shop.Total(ctx, args.ID)
		}))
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
