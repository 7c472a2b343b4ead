//go:build !linux

package app

import "net"

// emptyBacklog does nothing, since only Linux can stop new connections to an open listener.
func emptyBacklog(net.Listener) {}
