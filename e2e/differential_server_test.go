package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// surfaceChildVariable makes the test binary serve surfaceServer over stdio, in both eras.
const surfaceChildVariable = "E2E_SURFACE_CHILD"

func serveSurfaceChild() {
	_ = surfaceServer().Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}

const watchedNote = "note://text"

// surfaceServer uses everything that the Go SDK offers a server. With no versions, it speaks them all.
func surfaceServer(versions ...string) *mcp.Server {
	icons := []mcp.Icon{{Source: "data:image/png;base64,AA==", MIMEType: "image/png", Sizes: []string{"16x16"}}}
	server := mcp.NewServer(&mcp.Implementation{
		Name: "surface", Title: "Surface", Version: "3.1.4", Description: "All of the Go SDK", WebsiteURL: "https://surface.example", Icons: icons,
	}, &mcp.ServerOptions{
		Instructions: "Call everything.", PageSize: 4, SupportedProtocolVersions: versions,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			values := []string{req.Params.Ref.Name + req.Params.Ref.URI, req.Params.Argument.Name, string(toJSON(req.Params.Context))}
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: values, Total: 7, HasMore: true}}, nil
		},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 60000 },
	})
	addSurfaceResults(server, icons)
	addSurfaceNotifications(server)
	addSurfaceQuestions(server)
	addSurfacePrompts(server, icons)
	addSurfaceResources(server, icons)
	if err := mcp.AddReceivingCustomMethod(server, "acme/search", func(_ context.Context, _ *mcp.ServerSession, p *searchParams) (*searchResult, error) {
		return &searchResult{Items: []string{fmt.Sprint(p.Query)}}, nil
	}); err != nil {
		panic(err)
	}
	return server
}

func everyContent() []mcp.Content {
	notes := &mcp.Annotations{Audience: []mcp.Role{"user"}, Priority: 0.5, LastModified: "2026-01-02T03:04:05Z"}
	return []mcp.Content{
		&mcp.TextContent{Text: "<tea> & \u2028 \x00 🫖", Annotations: notes, Meta: mcp.Meta{"com.example/block": 1}},
		&mcp.ImageContent{Data: []byte{0xff, 0}, MIMEType: "image/png"},
		&mcp.AudioContent{Data: []byte{1, 2}, MIMEType: "audio/wav"},
		&mcp.ResourceLink{URI: watchedNote, Name: "text", Title: "Text", Size: new(int64(3))},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: watchedNote, Text: "tea"}},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "note://blob", Blob: []byte{0xfe}}},
	}
}

func jsonText(value any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(toJSON(value))}}}
}

func addOpenTool(server *mcp.Server, name string, handler mcp.ToolHandler) {
	server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
}

func addSurfaceResults(server *mcp.Server, icons []mcp.Icon) {
	type terms struct {
		A int `json:"a" jsonschema:"the first term"`
		B int `json:"b,omitempty"`
	}
	type total struct {
		Sum int `json:"sum"`
	}
	mcp.AddTool(server, &mcp.Tool{
		Name: "add", Title: "Add", Description: "Adds.", Icons: icons, Meta: mcp.Meta{"com.example/cost": 2},
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
	}, func(_ context.Context, _ *mcp.CallToolRequest, in terms) (*mcp.CallToolResult, total, error) {
		return nil, total{in.A + in.B}, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "primes"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, []int, error) {
		return nil, []int{2, 3, 5}, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "fail"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return nil, nil, errors.New("the kettle is empty")
	})
	addOpenTool(server, "refuse", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: 4711, Message: "not today", Data: json.RawMessage(`{"retry":false}`)}
	})
	addOpenTool(server, "content", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: everyContent(), Meta: mcp.Meta{"com.example/result": []int{1}}}, nil
	})
	addOpenTool(server, "nothing", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	})
	addOpenTool(server, "mirror", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result := jsonText(req.Params.Meta["com.example/trace"])
		result.StructuredContent = map[string]any{"arguments": req.Params.Arguments}
		return result, nil
	})
}

//nolint:staticcheck // the protocol has deprecated logging, but servers still use it
func addSurfaceNotifications(server *mcp.Server) {
	addOpenTool(server, "work", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var err error
		for i, level := range []mcp.LoggingLevel{"debug", "warning", "emergency"} {
			err = errors.Join(err,
				req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: req.Params.GetProgressToken(), Progress: float64(i) + 0.5, Total: 3, Message: string(level),
				}),
				req.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Logger: "work", Data: map[string]int{"step": i}}))
		}
		return jsonText("done"), err
	})
	addOpenTool(server, "touch", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return jsonText("touched"), server.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: watchedNote})
	})
	addOpenTool(server, "grow", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		addOpenTool(server, "grown", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return jsonText("new"), nil })
		server.AddPrompt(&mcp.Prompt{Name: "grown"}, contentPrompt)
		server.AddResource(&mcp.Resource{URI: "note://grown", Name: "grown"}, readNote)
		return jsonText("grew"), nil
	})
}

func nameForm() mcp.InputRequestMap {
	return mcp.InputRequestMap{"who": &mcp.ElicitParams{
		Mode: "form", Message: "Who is there?", Meta: mcp.Meta{"com.example/question": 1},
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`),
	}}
}

// addSurfaceQuestions adds a tool for each kind of question. It gives back the answer and the state that came with it.
//
//nolint:staticcheck // the protocol has deprecated roots and sampling, but servers still use them
func addSurfaceQuestions(server *mcp.Server) {
	for name, questions := range map[string]mcp.InputRequestMap{
		"ask_form":  nameForm(),
		"ask_url":   {"visit": &mcp.ElicitParams{Mode: "url", Message: "Sign in", URL: "https://surface.example/in", ElicitationID: "e1"}},
		"ask_roots": {"roots": &mcp.ListRootsParams{}},
		"ask_model": {"model": &mcp.CreateMessageParams{
			MaxTokens: 9, SystemPrompt: "Be brief.", Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "Tea?"}}},
		}},
	} {
		addOpenTool(server, name, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if req.Params.InputResponses == nil {
				return &mcp.CallToolResult{InputRequests: questions, RequestState: "asked"}, nil
			}
			return jsonText([]any{req.Params.InputResponses, req.Params.RequestState}), nil
		})
	}
}

func contentPrompt(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	result := &mcp.GetPromptResult{Description: string(toJSON(req.Params.Arguments)), Meta: mcp.Meta{"com.example/prompt": true}}
	for _, content := range everyContent() {
		result.Messages = append(result.Messages, &mcp.PromptMessage{Role: "assistant", Content: content})
	}
	return result, nil
}

func addSurfacePrompts(server *mcp.Server, icons []mcp.Icon) {
	server.AddPrompt(&mcp.Prompt{
		Name: "content", Title: "Content", Description: "Every kind.", Icons: icons,
		Arguments: []*mcp.PromptArgument{{Name: "topic", Title: "Topic", Required: true}, {Name: "tone"}},
	}, contentPrompt)
	server.AddPrompt(&mcp.Prompt{Name: "ask"}, func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		if req.Params.InputResponses == nil {
			return &mcp.GetPromptResult{InputRequests: nameForm()}, nil
		}
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: jsonText(req.Params.InputResponses).Content[0]}}}, nil
	})
}

func readNote(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	uri := req.Params.URI
	switch {
	case strings.HasSuffix(uri, "gone"):
		return nil, mcp.ResourceNotFoundError(uri)
	case strings.HasSuffix(uri, "ask") && req.Params.InputResponses == nil:
		return &mcp.ReadResourceResult{InputRequests: nameForm(), Contents: []*mcp.ResourceContents{}}, nil
	case strings.HasSuffix(uri, "blob"):
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Blob: []byte{0xfe, 0}}, {URI: uri + "/more", Text: "more"}}}, nil
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{
		{Text: uri + string(toJSON(req.Params.InputResponses)), Meta: mcp.Meta{"com.example/contents": 1}},
	}}, nil
}

func addSurfaceResources(server *mcp.Server, icons []mcp.Icon) {
	for _, name := range []string{"text", "blob", "ask", "gone", "with%20space"} {
		server.AddResource(&mcp.Resource{
			URI: "note://all/" + name, Name: name, MIMEType: "text/plain", Size: 3, Icons: icons, Annotations: &mcp.Annotations{Priority: 1},
		}, readNote)
	}
	server.AddResource(&mcp.Resource{URI: watchedNote, Name: "watched"}, readNote)
	server.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "note://by-id/{id}", Name: "by id", Title: "By id", Icons: icons}, readNote)
	server.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "tree:///{+path}{?depth}", Name: "tree", MIMEType: "text/markdown"}, readNote)
}
