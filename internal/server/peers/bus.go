// Package peers carries what replicas say to each other through the store: signals for all of them, and answers and
// handed-over requests for one. Replicas of different releases may run together, so the JSON names must not change.
package peers

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
	"mcpproxy/routes"
	"mcpproxy/routes/sandbox"
)

// Handlers are called with what a replica receives. All but Handover must not block.
type Handlers struct {
	Signal func(Signal)
	Answer func(*Answer)
	// Handover serves a request that another replica has handed over, and gives the request's id with the outcome.
	Handover func(ctx context.Context, header http.Header, message []byte, client routes.Peer) (protocol.Raw, routes.Result, *protocol.Error)
}

// Bus is one replica's connection to the others. Listen must be called before anything is sent.
type Bus struct {
	Store  store.Store
	Logger *zap.Logger
	// Tables gives the key with which handovers are encrypted.
	Tables *routes.Current
	// Replica names this process among those that share the store.
	Replica string
	// Local keeps signals about sessions, and answers, within this process.
	Local bool

	on Handlers
	// handovers maps the id of a call that was handed over, to or from this replica, to its *handoverConn.
	handovers sync.Map
}

// Listen passes what this replica receives to the handlers, until stop is called.
func (b *Bus) Listen(on Handlers) (stop func()) {
	b.on = on
	stopSignals := b.Store.Subscribe(signalTopic, b.receiveSignal)
	stopDirect := b.Store.Subscribe(replicaTopic(b.Replica), b.receiveDirect)
	return func() { stopSignals(); stopDirect() }
}

// Answer is a legacy client's response, on its way to the call that asked the question.
type Answer struct {
	Session string       `json:"session"`
	ID      string       `json:"id"`
	Value   protocol.Raw `json:"value"`
}

// SendAnswer passes an answer to the replica that asked, which may be this one.
func (b *Bus) SendAnswer(ctx context.Context, replica string, a *Answer) error {
	if replica == b.Replica || b.Local {
		b.on.Answer(a)
		return nil
	}
	return b.publish(ctx, replicaTopic(replica), directMessage{Answer: a})
}

// directMessage is for one replica. It holds either an Answer or, in the other fields, a message of a handover.
type directMessage struct {
	Answer *Answer `json:"answer,omitzero"`

	Call string `json:"call,omitzero"`
	From string `json:"from,omitzero"`
	// Opens marks the first message of a handover.
	Opens bool `json:"opens,omitzero"`
	// Encrypted is a handoverMessage, which may hold the caller's headers and credential.
	Encrypted []byte `json:"letter,omitzero"`
}

func replicaTopic(id string) string { return "replica:" + id }

func (b *Bus) publish(ctx context.Context, topic string, message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return b.Store.Publish(ctx, topic, data)
}

func (b *Bus) receiveDirect(data []byte) {
	var m directMessage
	switch {
	case json.Unmarshal(data, &m) != nil:
	case m.Answer != nil:
		b.on.Answer(m.Answer)
	default:
		b.receiveHandover(m)
	}
}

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
	// Source is that of a change.
	Source sandbox.Source `json:"source,omitzero"`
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
