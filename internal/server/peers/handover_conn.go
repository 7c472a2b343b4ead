package peers

import (
	"context"
	"crypto/cipher"
	"time"

	"github.com/go-json-experiment/json"

	"mcpproxy/internal/protocol"
)

// Each side of a handover sends a heartbeat this often, and gives up when it has missed more than maxMissed.
const heartbeat, maxMissed = time.Second, 3

// handoverMessage is what one side of a handover sends the other. With no field set, it is a heartbeat.
type handoverMessage struct {
	Request *handedRequest `json:"request,omitzero"`
	// Message is a notification, or the error that ends the call.
	Message protocol.Raw  `json:"message,omitzero"`
	Result  *handedResult `json:"result,omitzero"`
	Cancel  bool          `json:"cancel,omitzero"`
}

type handedRequest struct {
	Message protocol.Raw `json:"message"`
	// Header is as HTTP writes it, since a value need not be UTF-8.
	Header []byte `json:"header"`
}

type handedResult struct {
	Fields    protocol.Raw `json:"fields"`
	Meta      protocol.Raw `json:"meta"`
	Questions protocol.Raw `json:"questions,omitzero"`
	State     string       `json:"state,omitzero"`
}

// handoverConn is one side of a handover: an encrypted connection to another replica, for one call.
type handoverConn struct {
	bus          *Bus
	call, remote string
	cipher       cipher.AEAD
	// inbox has the messages that are not yet decrypted.
	inbox chan []byte
	// ctx ends when the handover is given up, which cancel does.
	ctx    context.Context
	cancel context.CancelFunc
}

func (b *Bus) connect(ctx context.Context, call, remote string) *handoverConn {
	c := &handoverConn{bus: b, call: call, remote: remote, inbox: make(chan []byte, 4096)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	b.handovers.Store(call, c)
	return c
}

func (c *handoverConn) close() {
	c.bus.handovers.Delete(c.call)
	c.cancel()
}

// Send implements routes.Peer.
func (c *handoverConn) Send(m *protocol.Message) error {
	return c.write(handoverMessage{Message: m.Bytes()})
}

func (c *handoverConn) write(m handoverMessage) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxMissed*heartbeat)
	defer cancel()
	encrypted := c.cipher.Seal(nil, nil, data, []byte(c.call+c.bus.Replica))
	return c.bus.publish(ctx, replicaTopic(c.remote), directMessage{Call: c.call, From: c.bus.Replica, Opens: m.Request != nil, Encrypted: encrypted})
}

// decrypt reports false for a message that the other side did not encrypt for this call.
func (c *handoverConn) decrypt(encrypted []byte) (m handoverMessage, ok bool) {
	data, err := c.cipher.Open(nil, nil, encrypted, []byte(c.call+c.remote))
	ok = err == nil && json.Unmarshal(data, &m) == nil
	return m, ok
}

// read gives the next message that is not a heartbeat, and false once either side has gone.
// Meanwhile it sends a heartbeat at each tick.
func (c *handoverConn) read(tick <-chan time.Time) (handoverMessage, bool) {
	for missed := 0; missed <= maxMissed; {
		select {
		case encrypted := <-c.inbox:
			m, ok := c.decrypt(encrypted)
			if !ok {
				continue
			}
			missed = 0
			if m.Message != nil || m.Result != nil || m.Cancel {
				return m, true
			}
		case <-tick:
			missed++
			_ = c.write(handoverMessage{}) // the other side counts a lost one as missed
		case <-c.ctx.Done():
			return handoverMessage{}, false
		}
	}
	return handoverMessage{}, false
}
