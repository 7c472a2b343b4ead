package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpproxy/config/node"
	"mcpproxy/config/packs"
	"mcpproxy/internal/protocol"
)

// maxPacks bounds packs that each use the next one twice.
const maxPacks = 1000

// builtInPrefix starts the name that stands for a built-in pack's file in positions.
const builtInPrefix = "pack:"

// installer loads the packs that a config uses, at any depth, and adds what they declare to it.
type installer struct {
	// decoder is the config's own.
	*decoder
	cfg *Config
}

// install loads what a config or a pack uses. Files has those of the packs that led to it.
func (in installer) install(user *Config, files []string) {
	for _, use := range user.Use {
		before := in.errors
		if !use.Broken {
			in.installPack(use, user.Constants, files)
		}
		in.cfg.Broken = in.cfg.Broken || in.errors > before
	}
}

func (in installer) installPack(use *Use, outer *Constants, files []string) {
	file, ok := in.locate(use, outer)
	if !ok {
		return
	}
	id, _ := node.RealPath(file) // a built-in pack has none
	id = cmp.Or(id, file)
	if slices.Contains(files, id) {
		in.failf(use.At("pack"), "", "pack %q uses itself%s", use.Source, use.Pack.Trail())
		return
	}
	if len(in.cfg.Packs) >= maxPacks {
		in.failf(use.At("pack"), "", "more than %d packs are used%s", maxPacks, use.Pack.Trail())
		return
	}
	pack := in.newPack(use, file)
	d := &decoder{eval: in.eval, constants: pack.Config.Constants, pack: pack, unavailable: map[string]bool{}}
	if root := d.readPack(file); root != nil && in.checkWith(pack, root, outer) {
		d.decodeConfig(pack.Config, root)
	}
	for _, p := range d.problems {
		if strings.HasPrefix(p.Pos.File, builtInPrefix) { // the cause is in what it was given, and only that can be edited
			p.Pos, p.Message = use.At("with"), fmt.Sprintf("pack %q: %s (at %s)%s", use.Source, p.Message, p.Pos, use.Pack.Trail())
		} else {
			p.Message += pack.Trail()
		}
		in.problems = append(in.problems, p)
	}
	if d.problems.HasErrors() || pack.Config.Node == nil {
		in.errors++ // what it declares is left out, so that no more errors are made of what is missing
		return
	}
	in.cfg.Packs = append(in.cfg.Packs, pack)
	in.add(pack)
	in.install(pack.Config, append(files, id))
}

// locate gives the file of a pack. A built-in one is added to the sources.
func (in installer) locate(use *Use, outer *Constants) (file string, ok bool) {
	at := use.At("pack")
	if text, builtIn := packs.Text(use.Source); builtIn {
		outer.Sources.Add(builtInPrefix+use.Source, text)
		return builtInPrefix + use.Source, true
	}
	if !strings.ContainsAny(use.Source, `./\`) {
		hint := cmp.Or(node.DidYouMean(use.Source, packs.Names()), "the built-in ones are "+strings.Join(packs.Names(), ", ")+"; name any other by its file, as in ./packs/audit.yaml")
		in.failf(at, hint, "unknown pack %q%s", use.Source, use.Pack.Trail())
		return "", false
	}
	file = outer.Resolve(at, use.Source)
	_, err := outer.Read(file)
	if err != nil {
		in.failf(at, missingFileHint(file, at, err), "%v%s", err, use.Pack.Trail())
	}
	return file, err == nil
}

// newPack names a pack for its prefix and its file, and numbers the later ones of those that would share a name.
func (in installer) newPack(use *Use, file string) *Pack {
	stem := use.Pack.Own(use.Prefix + strings.TrimSuffix(filepath.Base(use.Source), filepath.Ext(use.Source)))
	pack := &Pack{Name: stem, Prefix: use.Pack.Prefixed(use.Prefix), Use: use}
	taken := map[string]bool{}
	for _, other := range in.cfg.Packs {
		taken[other.Name] = true
	}
	for n := 2; taken[pack.Name]; n++ {
		pack.Name = fmt.Sprint(stem, "-", n)
	}
	constants := &Constants{
		Data: map[string]any{}, With: map[string]any{}, Unset: map[string]string{}, readable: []string{file},
		Sources: in.constants.Sources, StandIn: in.constants.StandIn, settings: in.constants.settings, unused: in.constants.unused,
	}
	if !strings.HasPrefix(file, builtInPrefix) {
		constants.readable = append(constants.readable, filepath.Dir(file))
	}
	pack.Config = &Config{Constants: constants, shape: in.cfg.shape}
	return pack
}

// readPack gives a pack's file joined with those that it includes, or nil after a problem.
func (d *decoder) readPack(file string) *node.Node {
	shape := d.pack.Config.shape
	in := includer{decoder: d, seen: map[string]bool{}}
	in.read(file, node.Pos{})
	if in.failed {
		d.constants.Sources.RedactUnparsed(d.problems, shape.keyNames())
		return nil
	}
	root := in.join(in.roots, shape, "")
	hideLiterals(d.constants.Sources, root, shape, false)
	if root.Get("pack") == nil {
		d.failf(root.Pos, "start it with pack: {description: …}; or, to add a part of the config, use include", "this file is not a pack")
	}
	for _, f := range root.Fields {
		if k := shape.key(f.Key); k != nil && k.notInPack {
			d.failf(f.Pos, "only the config that uses the pack can; take what the pack needs in a param", "a pack can't set %s", f.Key)
		}
	}
	if d.errors > 0 {
		return nil
	}
	return root
}

// add puts what a pack declares beside the config's own.
func (in installer) add(pack *Pack) {
	cfg, own := in.cfg, pack.Config
	for _, named := range []Map[*Route]{own.Tools, own.Prompts} {
		for i := range named {
			named[i].Key = pack.Prefixed(named[i].Key)
		}
	}
	for i := range own.Triggers {
		own.Triggers[i].Key = pack.Prefixed(own.Triggers[i].Key)
	}
	for _, e := range own.Methods {
		if e.Value.AsTool != "" {
			e.Value.AsTool = pack.Prefixed(e.Value.AsTool)
		}
	}
	for _, e := range own.Upstreams {
		if expose := e.Value.Expose; expose != nil {
			expose.Prefix = pack.Prefixed(expose.Prefix)
		}
	}
	addEntries(in, pack, "extension", &cfg.Extensions, own.Extensions, func(a, b *node.Node) bool { return protocol.Equal(a.JSON(), b.JSON()) })
	addEntries(in, pack, "notification", &cfg.Notifications, own.Notifications, func(a, b *Route) bool {
		return !a.Acts() && protocol.Equal(a.Node.JSON(), b.Node.JSON())
	})
	addEntries(in, pack, "method", &cfg.Methods, own.Methods, nil)
	addEntries(in, pack, "tool", &cfg.Tools, own.Tools, nil)
	addEntries(in, pack, "prompt", &cfg.Prompts, own.Prompts, nil)
	addEntries(in, pack, "resource", &cfg.Resources, own.Resources, nil)
	addEntries(in, pack, "trigger", &cfg.Triggers, own.Triggers, nil)
	addEntries(in, pack, "flow", &cfg.Flows, own.Flows, nil)
	addEntries(in, pack, "upstream", &cfg.Upstreams, own.Upstreams, nil)
	cfg.Rules, cfg.Tests = append(cfg.Rules, own.Rules...), append(cfg.Tests, own.Tests...)
}

// addEntries reports a name that is taken, unless same, which may be nil, says that both declare it alike.
func addEntries[T any](in installer, pack *Pack, what string, all *Map[T], more Map[T], same func(a, b T) bool) {
	added := make(map[string]bool, len(more))
	for _, e := range more {
		added[e.Key] = true
	}
	taken := map[string]Entry[T]{}
	for _, e := range *all {
		if added[e.Key] {
			taken[e.Key] = e
		}
	}
	for _, e := range more {
		first, isTaken := taken[e.Key]
		if !isTaken {
			*all = append(*all, e)
			continue
		}
		hint := "keep one of them"
		if what == "tool" || what == "prompt" || what == "trigger" {
			hint = "give the use a prefix"
		} else if pack.Prefix != "" {
			hint += "; a prefix goes only before tools, prompts and triggers"
		}
		where := first.Pos.String()
		if declared, ok := any(first.Value).(interface{ origin() *Origin }); ok {
			where += declared.origin().Pack.Trail()
		}
		if same == nil || !same(first.Value, e.Value) {
			in.failf(e.Pos, hint, "%s %q%s is already defined at %s", what, e.Key, pack.Trail(), where)
		}
	}
}
