package peers

import (
	"context"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"
)

const (
	signalTopic = "edge"
	// maxCancelledID is the longest request id whose cancellation other replicas are told of.
	maxCancelledID = 1 << 10
)

// Signal is news for whichever replica holds a call or a stream. Every replica gets it, the sender too.
type Signal struct {
	Kind    Kind   `json:"kind"`
	Session string `json:"session,omitempty"`
	Key     string `json:"key,omitempty"`
	Method  string `json:"method,omitempty"`
}

// Kind says what has happened, and what a Signal's Key is.
type Kind string

// The kinds of signal.
const (
	CallCancelled Kind = "cancel" // Key is the request's protocol.IDKey
	SessionEnded  Kind = "end"
	StreamOpened  Kind = "stream"      // Key is the replica that has the session's new stream
	Changed       Kind = "change"      // Method is the notification, and Key the URI if it is about a resource
	Subscribed    Kind = "subscribe"   // Key is the resource's URI
	Unsubscribed  Kind = "unsubscribe" // the same
)

// Signal tells every replica. This one is told even if the store is out of reach.
func (b *Bus) Signal(ctx context.Context, s Signal) {
	if b.Local && s.Session != "" || s.Kind == CallCancelled && len(s.Key) > maxCancelledID {
		b.on.Signal(s)
	} else if err := b.publish(ctx, signalTopic, s); err != nil {
		// The store logs its own outage.
		b.Logger.Debug("other replicas could not be told", zap.String("of", string(s.Kind)), zap.Error(err))
	}
}

func (b *Bus) receiveSignal(data []byte) {
	var s Signal
	if json.Unmarshal(data, &s) == nil {
		b.on.Signal(s)
	}
}
