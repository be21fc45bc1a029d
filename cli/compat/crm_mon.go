package compat

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"systole/cib"
	"systole/cli/compat/monitor"
	"systole/internal/phrase"
	"systole/internal/version"
	"systole/ops"
)

func crmMon() tool {
	noAgent := unsupported("configure an alert instead")
	return tool{
		summary: "Show the state of the cluster: once, again and again on a terminal, or in a file that is kept up to date.",
		formats: []string{"xml", "html", "console"},
		// Scripts pass stray words, which Pacemaker lets go.
		operands: " ",
		flags: []flag{
			{"-1 --one-shot", "Show the state once"},
			{"-r --inactive", "Show stopped resources too"},
			{"-n --group-by-node", "List resources under their nodes"},
			{"-f --failcounts", "Show fail counts"},
			{"-o --operations", "Show the history of operations"},
			{"-t --timing-details", "Show that history with times"},
			{"-c --tickets", "Show tickets"},
			{"-m --fence-history[=LEVEL]", "0: no fencing; 1: failed and pending; 2: successful too; 3: every attempt"},
			{"-L --neg-locations[=PREFIX]", "Show bans, or those whose id begins so"},
			{"-A --show-node-attributes", "Show node attributes"},
			{"-D --hide-headers", "Leave the summary out"},
			{"-R --show-detail", "Show ids, and every instance of a clone"},
			{"--show-description", "Show each resource's description"},
			{"-x --xml-file=FILE", "Show the state in this CIB file"},
			{"-b --brief", "Count resources by agent"},
			{"-s --simple-status", "Sum the state up in one line"},
			{"-I --include=SECTIONS", "Show these sections; \"list\" names them all"},
			{"-U --exclude=SECTIONS", "Leave these sections out"},
			{"--node=NODE", "Show only this node, or those with this tag"},
			{"--resource=RESOURCE", "Show only this resource, or those with this tag"},
			{"-X --as-xml", "Write the old XML"},
			{"-h --as-html=FILE", "Write HTML to a file"},
			{"--html-title=TITLE", "The title of the page"},
			{"--html-stylesheet=URL", "The stylesheet of the page"},
			{"-w --html-cgi --web-cgi", "Write HTML, with a CGI header"},
			{"-i --interval=DURATION", "How often to update (default 5s)"},
			{"-d --daemonize", "Go on in the background, keeping --output-to up to date"},
			{"-p --pid-file=FILE", "Where the background process writes its id"},
			{"-N --disable-ncurses", ""},
			{"-j --pending", ""},
			{"-Q --quiet", ""},
			{"-E --external-agent=FILE", noAgent},
			{"-e --external-recipient=RECIPIENT", noAgent},
			{"-W --watch-fencing", noAgent},
		},
		run: func(c *call) error {
			switch {
			case c.has("as-xml"):
				c.format = "old-xml"
			case c.has("as-html") || c.has("html-cgi"):
				c.format = "html"
			}
			if c.has("xml-file") {
				c.use(ops.File(c.value("xml-file")))
			}
			wanted, err := c.monitorOptions()
			if err != nil {
				return err
			}
			return c.runMonitor(wanted)
		},
	}
}

// monitoring is what the command line asks to see.
type monitoring struct {
	monitor.Report
	everyFence bool
}

func sectionNames() map[string]monitor.Section {
	return map[string]monitor.Section{
		"all":               monitor.All,
		"attributes":        monitor.Attributes,
		"bans":              monitor.Bans,
		"counts":            monitor.Counts,
		"dc":                monitor.Elected,
		"failcounts":        monitor.FailCounts,
		"failures":          monitor.Failures,
		"fencing":           monitor.Fences,
		"fencing-failed":    monitor.FailedFences,
		"fencing-pending":   monitor.PendingFences,
		"fencing-succeeded": monitor.DoneFences,
		"maint-mode":        monitor.Maintenance,
		"nodes":             monitor.Nodes,
		"operations":        monitor.Operations | monitor.FailCounts,
		"options":           monitor.Options,
		"resources":         monitor.Resources,
		"stack":             monitor.Stack,
		"summary":           monitor.Summary,
		"tickets":           monitor.Tickets,
		"times":             monitor.Times,
	}
}

func (c *call) monitorOptions() (m monitoring, err error) {
	asXML := c.xml() || c.format == "old-xml"
	m.Report = monitor.Report{
		Sections: monitor.Usual, Inactive: c.has("inactive") || asXML, Detail: c.has("show-detail"),
		Timing: c.has("timing-details"),
		ByNode: c.has("group-by-node"), Brief: c.has("brief"), BanPrefix: c.value("neg-locations"),
		Descriptions: c.has("show-description"), Dialect: c.dialect(),
	}
	if asXML {
		m.Sections, m.everyFence = monitor.All, true
	}
	usual := m.Sections
	for _, s := range c.given {
		switch s.key {
		case "failcounts", "tickets", "operations":
			m.Sections |= sectionNames()[s.key]
		case "timing-details":
			m.Sections |= sectionNames()["operations"]
		case "neg-locations":
			m.Sections |= monitor.Bans
		case "show-node-attributes":
			m.Sections |= monitor.Attributes
		case "hide-headers":
			m.Sections &^= monitor.Summary
		case "fence-history":
			level, err := strconv.Atoi(cmp.Or(s.value, "2"))
			if err != nil || level < 0 || level > 3 {
				return m, usagef("--fence-history takes a level from 0 to 3")
			}
			byLevel := [...]monitor.Section{0, monitor.Usual & monitor.Fences, monitor.Fences, monitor.Fences}
			m.Sections = m.Sections&^monitor.Fences | byLevel[level]
			m.everyFence = level == 3
		case "include", "exclude":
			if err := m.choose(s, usual); err != nil {
				return m, err
			}
		}
	}
	return m, nil
}

// choose applies one --include or --exclude.
func (m *monitoring) choose(s setting, usual monitor.Section) error {
	names, includes := sectionNames(), s.key == "include"
	for name := range strings.SplitSeq(s.value, ",") {
		if prefix, narrowed := strings.CutPrefix(name, "bans:"); narrowed {
			name, m.BanPrefix = "bans", prefix
		}
		switch section, known := names[name]; {
		case name == "none" && includes:
			m.Sections = 0
		case name == "none":
			m.Sections = monitor.All
		case name == "default" && includes:
			m.Sections |= usual
		case !known:
			return usagef("--%s options: %s, default, none", s.key, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
		case includes:
			m.Sections |= section
		default:
			m.Sections &^= section
		}
	}
	return nil
}

// report reads the cluster, and returns what is to be shown of it.
func (c *call) report(wanted monitoring) (*monitor.Report, error) {
	state, err := c.cluster().Read(c.ctx)
	if err != nil {
		return nil, err
	}
	report := wanted.Report
	report.State, report.Status, report.Fences = state.Inspect(), state.Status, state.Cluster.Fences
	if !wanted.everyFence {
		report.Fences = monitor.Latest(report.Fences)
	}
	root, options := state.Root, report.State.Options.Pairs
	report.Header = monitor.Header{
		Now: time.Now(), Stack: options.Get("cluster-infrastructure"), Version: options.Get("dc-version"),
		Changed: root.Get("cib-last-written"), User: root.Get("update-user"), Client: root.Get("update-client"),
		Origin: root.Get("update-origin"),
	}
	if changed := state.Cluster.Changed; c.cluster().IsLive() {
		report.Header = monitor.Header{
			Now: time.Now(), Stack: "systole", Version: pacemakerVersion + "-systole-" + version.Number,
			FeatureSet: cib.FeatureSet,
			Changed:    monitor.Clock(changed.At.Unix()), User: changed.User, Origin: changed.Node,
		}
	}
	report.OnlyResources = tagged(root, c.value("resource"))
	for _, id := range tagged(root, c.value("node")) {
		i := slices.IndexFunc(state.Config.Nodes, func(n cib.Node) bool { return n.ID == id })
		report.OnlyNodes = append(report.OnlyNodes, id)
		if i >= 0 {
			report.OnlyNodes = append(report.OnlyNodes, state.Config.Nodes[i].Name)
		}
	}
	return &report, nil
}

// tagged returns a name together with the ids in the tag of that name, or nil for all.
func tagged(root *cib.Element, name string) []string {
	if name == "" || name == "*" {
		return nil
	}
	ids := []string{name}
	for tag := range ops.Section(root, "tags").Named("tag") {
		for member := range tag.Named("obj_ref") {
			if tag.ID() == name {
				ids = append(ids, member.ID())
			}
		}
	}
	return ids
}

// layOut returns a report in the call's format.
func (c *call) layOut(report *monitor.Report) []byte {
	switch c.format {
	case "xml":
		c.results = report.XML()
		return c.envelope(exitOK).XML()
	case "old-xml":
		return cib.NewElement("crm_mon", "version", pacemakerVersion).Append(report.XML()...).XML()
	case "html":
		page := report.Outline().HTML(cmp.Or(c.value("html-title"), "Cluster Status"), c.value("html-stylesheet"))
		return []byte(phrase.Either(c.has("html-cgi"), "Content-Type: text/html\n\n", "") + page)
	}
	return []byte(report.Outline().Text())
}
