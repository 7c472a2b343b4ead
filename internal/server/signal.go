package server

import (
	"context"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"mcpproxy/routes"
)

const (
	signalTopic = "edge"
	// maxCancelledID is the longest request id whose cancellation other replicas are told of.
	maxCancelledID = 1 << 10
)

// signal is news for whichever replica holds a call or a stream. Each replica hears every signal.
type signal struct {
	Kind    signalKind `json:"kind"`
	Session string     `json:"session,omitempty"`
	// Key is a request's id, a resource's URI, or the replica that has a session's new stream.
	Key    string `json:"key,omitempty"`
	Method string `json:"method,omitempty"`
}

type signalKind string

const (
	signalCancel      signalKind = "cancel"
	signalEnd         signalKind = "end"
	signalStream      signalKind = "stream"
	signalChange      signalKind = "change"
	signalSubscribe   signalKind = "subscribe"
	signalUnsubscribe signalKind = "unsubscribe"
)

func (s *Server) signal(ctx context.Context, news signal) {
	if s.Local && news.Session != "" || news.Kind == signalCancel && len(news.Key) > maxCancelledID {
		s.obey(news)
		return
	}
	data, err := json.Marshal(news)
	if err == nil {
		err = s.Store.Publish(ctx, signalTopic, data)
	}
	if err != nil {
		// This replica has heard it all the same, and the store logs its own outage.
		s.Logger.Debug("other replicas could not be told", zap.String("of", string(news.Kind)), zap.Error(err))
	}
}

func (s *Server) receiveSignal(data []byte) {
	var news signal
	if json.Unmarshal(data, &news) == nil {
		s.obey(news)
	}
}

func (s *Server) obey(news signal) {
	switch news.Kind {
	case signalCancel:
		s.running.cancel(news.Session, news.Key)
	case signalEnd:
		s.running.cancelScope(news.Session)
		s.listeners.end(news.Session)
		if s.OnSessionEnd != nil {
			s.OnSessionEnd(news.Session)
		}
	case signalStream:
		// A message must go to only one of a session's streams.
		if news.Key != s.Replica {
			s.listeners.end(news.Session)
		}
	case signalSubscribe, signalUnsubscribe:
		if s.listeners.want(news.Session, updated(news.Key), news.Kind == signalSubscribe) {
			go s.follow()
		}
	case signalChange:
		s.Changed(routes.Change{Method: news.Method, URI: news.Key}, nil)
	}
}

// Announce tells the subscribers of every replica about a change.
func (s *Server) Announce(ctx context.Context, change routes.Change) {
	s.signal(ctx, signal{Kind: signalChange, Method: change.Method, Key: change.URI})
}

// Changed tells this replica's subscribers about a change, such as a reload, that each replica finds for itself.
// Concerns, unless nil, chooses among them.
func (s *Server) Changed(change routes.Change, concerns func(routes.Owner) bool) {
	s.listeners.broadcast(change, concerns)
}

// Replaced tells this replica's subscribers what differs between two tables.
func (s *Server) Replaced(old, table *routes.Table) {
	wanted := s.listeners.wanted()
	if followsResources(wanted) {
		go s.follow()
	}
	for _, change := range wanted {
		if table.Differs(old, change) {
			s.Changed(change, nil)
		}
	}
}
