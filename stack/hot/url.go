package hot

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"systole/stack/value"
)

func urlFunction() *function {
	return &function{
		usage: "a map of any of scheme, username, password, host, port, path, query and fragment",
		fits:  is[*value.Map],
		run: func(_ *stack, args value.Value) (value.Value, error) {
			parts, _ := args.(*value.Map)
			for _, e := range parts.Entries() {
				if err := checkURLPart(e); err != nil {
					return nil, err
				}
			}
			return value.String(makeURL(parts)), nil
		},
	}
}

func checkURLPart(e value.Entry) error {
	switch e.Name() {
	case "scheme", "username", "password", "host", "path", "fragment":
		if !is[value.String](e.Value) {
			return wrongKind(e.Name(), "a string", e.Value)
		}
		if e.Name() == "scheme" && strings.Contains(value.Text(e.Value), ":") {
			return errors.New("the scheme cannot hold a colon")
		}
	case "port":
		if port, ok := value.ToInt(e.Value); !ok || port < 1 || port > 65535 {
			return errors.New("the port must be a number from 1 to 65535")
		}
	case "query":
		if !is[*value.Map](e.Value) {
			return wrongKind("query", "a map", e.Value)
		}
	default:
		return errUsage
	}
	return nil
}

// makeURL is not left to url.URL, which escapes less in each part than Heat does.
func makeURL(parts *value.Map) string {
	text := func(name string) string { return asText(parts.Get(name)) }
	escape := func(s string, keep ...string) string {
		return strings.NewReplacer(append(keep, "+", "%20")...).Replace(url.QueryEscape(s))
	}
	prefixed := func(prefix, s string) string {
		if s == "" {
			return ""
		}
		return prefix + s
	}
	host := escape(strings.TrimSuffix(strings.TrimPrefix(text("host"), "["), "]"), "%3A", ":")
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	authority := host + prefixed(":", text("port"))
	if user := escape(text("username")) + prefixed(":", escape(text("password"))); user != "" {
		authority = user + "@" + authority
	}
	address := escape(text("path"), "%2F", "/")
	const schemesWithAuthority = "file ftp git http https imap nfs rsync sftp svn telnet ws wss"
	usualAuthority := slices.Contains(strings.Fields(schemesWithAuthority), text("scheme"))
	if authority != "" || usualAuthority && !strings.HasPrefix(address, "//") {
		if !strings.HasPrefix(address, "/") {
			address = prefixed("/", address)
		}
		address = "//" + authority + address
	}
	if text("scheme") != "" {
		address = text("scheme") + ":" + address
	}
	var pairs []string
	query, _ := parts.Get("query").(*value.Map)
	for _, e := range query.Entries() {
		pairs = append(pairs, url.QueryEscape(e.Name())+"="+url.QueryEscape(value.Text(e.Value)))
	}
	return address + prefixed("?", strings.ReplaceAll(strings.Join(pairs, "&"), "%2F", "/")) +
		prefixed("#", escape(text("fragment"), "%2F", "/"))
}
