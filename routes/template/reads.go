package template

// Reads is what some expressions look at, so that a call builds nothing else.
type Reads struct {
	// Paths has each name with as much of its path as was written literally.
	Paths [][]string

	Params, Request, Client, Caller   bool
	Response, ResponseHeaders, Result bool
	// BodyKeys are the fields of response.body that are read by name, and WholeBody means that more may be.
	BodyKeys  []string
	WholeBody bool
}

// Note adds some paths.
func (r *Reads) Note(paths ...[]string) {
	for _, path := range paths {
		r.Paths = append(r.Paths, path)
		switch path[0] {
		case "params":
			r.Params = true
		case "request":
			r.Request = true
		case "client":
			r.Client = true
		case "caller":
			r.Caller = true
		case "result":
			r.Result = true
		case "response":
			r.Response = true
			r.ResponseHeaders = r.ResponseHeaders || len(path) == 1 || path[1] == "headers" || path[1] == "links" || path[1] == "cookies"
			if len(path) > 2 && path[1] == "body" {
				r.BodyKeys = append(r.BodyKeys, path[2])
			} else if len(path) == 1 || path[1] == "body" {
				r.WholeBody = true
			}
		}
	}
}

// ResponseBody reports whether any part of response.body is read.
func (r *Reads) ResponseBody() bool { return r.WholeBody || r.BodyKeys != nil }

// VariesByCaller reports whether anything is read that tells one caller from another.
func (r *Reads) VariesByCaller() bool { return r.Request || r.Client || r.Caller }

// AboutCaller reports whether a path starts from request, client or caller.
func AboutCaller(path []string) bool {
	return path[0] == "request" || path[0] == "client" || path[0] == "caller"
}
