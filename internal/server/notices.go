package server

import (
	"context"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"mcpproxy/internal/protocol"
	"mcpproxy/internal/server/subscriptions"
	"mcpproxy/routes"
)

// receiveNotice passes what a notify step has sent, on any replica, to this one's listeners.
func (d *dispatcher) receiveNotice(data []byte) {
	notice, table := &routes.Notice{}, d.live.tables.Peek()
	if json.Unmarshal(data, notice) != nil || table == nil {
		return
	}
	if !table.Broadcasts(notice.Method) {
		d.log.Warn("a notification was dropped, since this process's config does not send it, and so can't say who may hear it", zap.String("method", notice.Method))
	} else if ended := d.streams.Deliver(notice); ended > 0 {
		d.log.Warn("listeners fell too far behind, so their streams were ended", zap.String("method", notice.Method), zap.Int("streams", ended))
	}
}

// sendNotices sends the notices of a stream that the client who made req may hear, each with meta.
func (d *dispatcher) sendNotices(ctx context.Context, stream *subscriptions.Stream, req *routes.Request, client routes.Peer, meta protocol.Object, session *session) error {
	for _, notice := range d.streams.TakeNotices(stream) {
		if !d.mayHear(ctx, req, notice, session) {
			continue
		}
		m := protocol.Message{Method: notice.Method}
		m.Params, _ = protocol.ParseObject(notice.Params) // both were written from objects
		m.Meta, _ = protocol.ParseObject(notice.Meta)
		for _, member := range meta {
			m.Meta = m.Meta.With(member.Name, member.Value)
		}
		if err := client.Send(&m); err != nil {
			return err
		}
	}
	return nil
}

// mayHear reports whether a listener is allowed a notice, and wants it. Only a session's stream gets an upstream's.
func (d *dispatcher) mayHear(ctx context.Context, req *routes.Request, notice *routes.Notice, listener *session) bool {
	table := d.live.tables.Peek()
	if notice.From == "" {
		return table.MayHear(ctx, req, notice.Method)
	}
	if !table.MayHearUpstream(ctx, req, notice) {
		return false
	}
	if notice.Method != protocol.NoteMessage || listener == nil {
		return true
	}
	// The level may have been set since the stream opened, and on any replica.
	now, err := d.sessions.load(ctx, listener.id, listener.caller, listener.ttl)
	params, _ := protocol.ParseObject(notice.Params) // it was written from one
	return err == nil && now.logLevel.Allows(protocol.LogLevel(params.Text("level")))
}

// Forward passes what an upstream sent outside any call to this replica's legacy sessions of its owner.
func (s *Server) Forward(from string, owner routes.Owner, m *protocol.Message) {
	if table := s.live.tables.Peek(); table != nil {
		if notice := table.UpstreamNotice(from, m); notice != nil {
			s.streams.DeliverTo(owner, notice)
		}
	}
}
