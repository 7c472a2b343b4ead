package upstream

import "context"

// Observer sees what routes send to upstreams. Each method is called before the request leaves, may add to its
// headers or _meta, and gives the function that hears how it ended. Retries count as part of the one request.
type Observer interface {
	BeginHTTP(ctx context.Context, upstream string, req *HTTPRequest) func(*HTTPResponse, error)
	// BeginMCP's function gets no result for a notification.
	BeginMCP(ctx context.Context, upstream string, call *Call) func(*Result, error)
}

// Observed gives the same services, with each request shown to an observer.
func (s *Set) Observed(o Observer) *Set {
	observed := *s
	observed.HTTP, observed.MCP = map[string]HTTPService{}, map[string]MCPService{}
	for name, service := range s.HTTP {
		observed.HTTP[name] = observedHTTP{service, name, o}
	}
	for name, service := range s.MCP {
		observed.MCP[name] = observedMCP{service, name, o}
	}
	return &observed
}

type observedHTTP struct {
	HTTPService
	name     string
	observer Observer
}

func (s observedHTTP) Do(ctx context.Context, req *HTTPRequest) (*HTTPResponse, error) {
	end := s.observer.BeginHTTP(ctx, s.name, req)
	resp, err := s.HTTPService.Do(ctx, req)
	end(resp, err)
	return resp, err
}

type observedMCP struct {
	MCPService
	name     string
	observer Observer
}

func (s observedMCP) Call(ctx context.Context, call *Call) (*Result, error) {
	end := s.observer.BeginMCP(ctx, s.name, call)
	result, err := s.MCPService.Call(ctx, call)
	end(result, err)
	return result, err
}

func (s observedMCP) Notify(ctx context.Context, call *Call) error {
	end := s.observer.BeginMCP(ctx, s.name, call)
	err := s.MCPService.Notify(ctx, call)
	end(nil, err)
	return err
}
