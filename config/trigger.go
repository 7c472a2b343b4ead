package config

import (
	"cmp"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a timezone must work on a machine with no zone files

	"github.com/robfig/cron/v3"

	"mcpproxy/config/node"
)

// TriggerCallerPrefix starts the id of a trigger's caller, and so that of no client.
const TriggerCallerPrefix = "trigger:"

// shortestInterval keeps a slip of the unit from flooding the store.
const shortestInterval = 100 * time.Millisecond

// Trigger is a route that a webhook or a timer starts. No client can call it.
type Trigger struct {
	Origin
	Description string        `key:"description" doc:"What it does, for those who read the config."`
	Webhook     *Webhook      `key:"webhook" group:"start" doc:"Run on POST /hooks/NAME, with the JSON or form body as params."`
	Cron        string        `key:"cron" group:"start" doc:"Run at these times: minute, hour, day, month and weekday, or a word such as @daily."`
	Every       time.Duration `key:"every" group:"start" positive:"true" doc:"Run at each multiple of this since 1970, UTC."`
	Timezone    string        `key:"timezone" doc:"With cron: an IANA name, such as Europe/Paris. Default: UTC."`
	Dedupe      *node.Node    `key:"dedupe" is:"template" doc:"With webhook: an expression. Deliveries for which it is equal run once within 24h."`
	Params      *node.Node    `key:"params" is:"schema" doc:"With webhook: what a delivery must look like."`
	Result      *node.Node    `key:"result" is:"schema" doc:"What its value must look like: a field list, a type name or JSON Schema."`
	Timeout     time.Duration `key:"timeout" positive:"true" default:"30s" doc:"How long the body may run."`
	RateLimit   *RateLimit    `key:"rate_limit" doc:"How often it may run."`
	Mock        *Mock         `key:"mock" doc:"A second body, for --mock."`
	Body        `group:"body"`
	// Broken is as in Route.
	Broken bool

	// schedule is Cron in its timezone, or nil.
	schedule cron.Schedule
}

// Webhook says how a sender proves who it is.
type Webhook struct {
	Origin
	HMACSHA256 string     `key:"hmac_sha256" group:"proof" credential:"true" doc:"The secret with which the sender signs the body."`
	Bearer     string     `key:"bearer" group:"proof" credential:"true" doc:"The token that the sender gives."`
	Auth       string     `key:"auth" group:"proof" enum:"none" doc:"\"none\" lets anyone who can connect deliver."`
	Header     string     `key:"header" doc:"The header with the signature or the token. Default: X-Signature or X-Hub-Signature-256; for bearer, Authorization."`
	Dedupe     *node.Node `key:"dedupe" is:"template" doc:"The trigger's dedupe, which may be written here too."`
}

// Secret gives the signing secret or the token, or "" if anyone may deliver.
func (w *Webhook) Secret() string { return cmp.Or(w.HMACSHA256, w.Bearer) }

// Route gives the trigger as a route with no other keys.
func (t *Trigger) Route() *Route {
	return &Route{
		Origin: t.Origin, Description: t.Description, Params: t.Params, Result: t.Result, Timeout: t.Timeout, RateLimit: t.RateLimit,
		Mock: t.Mock, Body: t.Body, Broken: t.Broken, Trigger: t,
	}
}

// NextTick gives a timer's first tick after a time, which is the same on every machine. It is zero if there is none.
func (t *Trigger) NextTick(after time.Time) time.Time {
	switch {
	case t.schedule != nil:
		return t.schedule.Next(after)
	case t.Every > 0:
		return time.Unix(0, (after.UnixNano()/int64(t.Every)+1)*int64(t.Every))
	}
	return time.Time{}
}

func (t *Trigger) check(c *checker) {
	t.Body.check(c)
	const hint = "a trigger has one of webhook, cron and every"
	if c.atMostOne(hint, "webhook", "cron", "every") == 0 && !c.hasUnknown {
		c.missing("something to start it", hint)
	}
	for _, pair := range [][2]string{{"dedupe", "webhook"}, {"params", "webhook"}, {"timezone", "cron"}} {
		if c.given(pair[0]) && !c.given(pair[1]) && !c.hasUnknown {
			c.invalid(pair[0], "remove it", "goes only with %s", pair[1])
		}
	}
	if c.given("on_cancel") {
		c.invalid("on_cancel", "use on_error", "would never run, since a trigger has no caller to cancel it")
	}
	if t.Every > 0 && t.Every < shortestInterval {
		c.invalid("every", "m is minutes, and ms milliseconds", "must be at least %s", shortestInterval)
	}
	if t.Webhook != nil && t.Webhook.Dedupe != nil {
		if t.Dedupe != nil {
			c.invalid("dedupe", "keep one", "is also written under webhook")
		}
		t.Dedupe = t.Webhook.Dedupe
	}
	if c.given("cron") {
		t.parseCron(c)
	}
}

func (t *Trigger) parseCron(c *checker) {
	zone, err := time.LoadLocation(t.Timezone)
	if err != nil || t.Timezone == "Local" { // which replicas need not agree on
		c.invalid("timezone", "write an IANA name, such as Europe/Paris", "is not a known timezone")
		return
	}
	if strings.Contains(t.Cron, "TZ=") || strings.HasPrefix(t.Cron, "@every") {
		c.invalid("cron", "use the keys timezone and every", "can't hold a timezone or an interval")
		return
	}
	parsed, err := cron.ParseStandard(t.Cron)
	schedule, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		c.invalid("cron", `write minute, hour, day, month and weekday, as in "0 3 * * *"; Sunday is 0`, "is not a schedule: %v", err)
		return
	}
	schedule.Location, t.schedule = zone, schedule
	if schedule.Next(time.Now()).IsZero() {
		c.invalid("cron", "check the day and the month", "names a date that never comes")
	}
}

var headerName = regexp.MustCompile(`^[\w-]+$`)

func (w *Webhook) check(c *checker) {
	const hint = `name the sender's secret in hmac_sha256 or bearer; or write "auth: none" to let anyone deliver`
	if c.atMostOne(hint, "hmac_sha256", "bearer", "auth") == 0 && !c.hasUnknown {
		c.missing("hmac_sha256, bearer or auth", hint)
	}
	c.atMostOne("with no secret there is no header to check", "auth", "header")
	c.bearerText("bearer", w.Bearer)
	if c.given("hmac_sha256") && w.HMACSHA256 == "" {
		c.invalid("hmac_sha256", "anyone could sign with it", "is empty")
	}
	if c.given("header") && !headerName.MatchString(w.Header) {
		c.invalid("header", "write a name such as X-Signature", "is not the name of a header")
	}
}
