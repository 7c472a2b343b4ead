package config

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Store says where state is kept: in exactly one of File, Redis and Memory.
type Store struct {
	Origin
	File  Path         `key:"file" group:"place" doc:"A SQLite file on a local disk, which is made if it is missing."`
	Redis string       `key:"redis" group:"place" doc:"A Redis or Valkey: redis://HOST/DB, redis+sentinel://HOST,HOST/MASTER/DB or redis+cluster://HOST,HOST. With rediss, over TLS."`
	TLS   *UpstreamTLS `key:"tls" doc:"With redis: a private CA, and a client certificate."`

	// Memory is set by "store: memory".
	Memory bool
	// Address is what the URL says.
	Address RedisAddress
}

// RedisAddress is a store's URL, taken apart.
type RedisAddress struct {
	// Hosts each have a port. They are sentinels if Master is set.
	Hosts        []string
	Master       string
	Cluster, TLS bool
	DB           int

	Username, Password                 string
	SentinelUsername, SentinelPassword string
}

// redisURL sets the hosts apart, since net/url takes only one.
var redisURL = regexp.MustCompile(`^(rediss?)(\+sentinel|\+cluster)?://([^/?#]*@)?([^/?#]*)(.*)$`)

func (*Store) word() string { return "memory" }
func (s *Store) setWord()   { s.Memory = true }

// IsRedis reports whether a store, which may be nil, is a Redis.
func (s *Store) IsRedis() bool { return s != nil && s.Redis != "" }

func (s *Store) check(c *checker) {
	const hint = "write {file: PATH}, {redis: URL} or memory"
	switch count := c.atMostOne(hint, "file", "redis"); {
	case count == 0 && !c.hasUnknown:
		c.missing("file or redis", hint)
	case c.given("redis"):
		s.checkRedis(c)
	case c.given("file") && s.TLS != nil:
		c.invalid("tls", "", "goes only with redis")
	}
}

// checkRedis never shows a part of the URL: in one that is malformed, any part may be the password.
func (s *Store) checkRedis(c *checker) {
	const escape = "percent-encode any of / ? # % and spaces in a password"
	if strings.ContainsAny(s.Redis, "@?") {
		c.d.constants.Sources.Hide(s.Redis)
	}
	m := redisURL.FindStringSubmatch(s.Redis)
	if m == nil {
		c.invalid("redis", "for example redis://127.0.0.1:6379/0, also for Valkey; write rediss for TLS", "must start with redis://, redis+sentinel:// or redis+cluster://")
		return
	}
	u, err := url.Parse("redis://" + m[3] + "host" + m[5])
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		c.invalid("redis", escape, "is not a valid URL")
		return
	}
	a, sentinel := &s.Address, m[2] == "+sentinel"
	a.TLS, a.Cluster, a.Username = m[1] == "rediss", m[2] == "+cluster", u.User.Username()
	a.Password, _ = u.User.Password()
	query, err := url.ParseQuery(u.RawQuery)
	db, port := strings.Trim(u.Path, "/"), "6379"
	if sentinel {
		a.SentinelUsername, a.SentinelPassword, port = query.Get("sentinel_username"), query.Get("sentinel_password"), "26379"
		query.Del("sentinel_username")
		query.Del("sentinel_password")
		a.Master, db, _ = strings.Cut(db, "/")
	}
	var badPort bool
	a.Hosts, badPort = redisHosts(m[4], port)
	number, badNumber := strconv.ParseUint(cmp.Or(db, "0"), 10, 31)
	switch a.DB = int(number); {
	case badPort:
		c.invalid("redis", "Redis usually listens on 6379", "has a port above 65535")
	case a.Hosts == nil:
		c.invalid("redis", escape, "needs a host, as HOST or HOST:PORT")
	case len(a.Hosts) > 1 && m[2] == "":
		c.invalid("redis", "start it with redis+sentinel:// or redis+cluster://", "has several hosts")
	case a.Username != "" && a.Password == "":
		c.invalid("redis", "write USER:PASSWORD@, or :PASSWORD@ with its colon", "has a user and no password")
	case err != nil || len(query) > 0:
		c.invalid("redis", "only redis+sentinel:// takes any: sentinel_username and sentinel_password", "has an unknown option after its ?")
	case sentinel && a.Master == "":
		c.invalid("redis", "for example redis+sentinel://a:26379,b:26379/mymaster", "needs the master's name")
	case badNumber != nil:
		c.invalid("redis", "end it with /0, or with no path", "has a database that is not a number")
	case a.Cluster && a.DB != 0:
		c.invalid("redis", "remove the path", "names a database, and a cluster has only one")
	case s.TLS != nil && !a.TLS:
		c.invalid("tls", "start the URL with rediss", "has no effect on a URL without TLS")
	}
}

// redisHosts gives nil if any host in the list is malformed.
func redisHosts(list, defaultPort string) (hosts []string, badPort bool) {
	for host := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("redis://" + host)
		if err != nil || u.Hostname() == "" {
			return nil, false
		}
		if !isPort(cmp.Or(u.Port(), defaultPort)) {
			return nil, true
		}
		hosts = append(hosts, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)))
	}
	return hosts, false
}
