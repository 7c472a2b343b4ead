package server

import (
	"mcpproxy/internal/budget"
	"mcpproxy/internal/protocol"
)

// admit counts a message as in flight, or refuses it. After a nil result the caller must call leave.
// What ends or answers another call is always admitted, and listening streams have a count of their own.
func (d *dispatcher) admit(x *exchange) *protocol.Error {
	switch {
	case x.msg.IsResponse() || x.msg.ID == nil && d.ignores(x.msg.Method):
		return nil
	case x.listens():
		return d.admitStream(x)
	}
	return d.enter(x)
}

// enter is admit for what always counts.
func (d *dispatcher) enter(x *exchange) *protocol.Error {
	if !x.memory.Admit() {
		return d.refuseForMemory(&budget.Error{})
	}
	limit := d.live.settings().limits.InFlight
	if x.admitted = d.inFlight.Acquire(x.req.Caller.ID, limit); x.admitted {
		return nil
	}
	d.shed.Add(1)
	if d.inFlight.Len() < limit {
		return protocol.Busy("This caller has more than its share of the %d calls that may run (server.limits.in_flight)", limit)
	}
	return protocol.Busy("The server is busy with %d calls (server.limits.in_flight)", limit)
}

// admitStream charges for what a listening stream costs, until its account is closed.
func (d *dispatcher) admitStream(x *exchange) *protocol.Error {
	if x.memory.AdmitStream() {
		return nil
	}
	return d.refuseForMemory(&budget.Error{})
}

func (d *dispatcher) refuseForMemory(err *budget.Error) *protocol.Error {
	d.shed.Add(1)
	return err.Public()
}

func (d *dispatcher) leave(x *exchange) {
	if x.admitted {
		x.admitted = false
		d.inFlight.Release(x.req.Caller.ID)
	}
}
