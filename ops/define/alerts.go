package define

import (
	"path/filepath"

	"systole/cib"
)

// Alert describes an alert or one of its recipients.
type Alert struct {
	// Attributes are its id and description, and an alert's path or a recipient's value.
	Attributes, Options, Meta cib.Pairs
}

func (d *Document) fillAlert(e *cib.Element, spec Alert) error {
	main := map[string]string{"alert": "path", "recipient": "value"}[e.Name]
	if err := only("the "+e.Name, spec.Attributes, "id description "+main); err != nil {
		return err
	}
	setAttributes(e, spec.Attributes)
	if e.Get(main) == "" || e.Name == "alert" && !filepath.IsAbs(e.Get(main)) {
		return invalid("an alert needs path=/ABSOLUTE/PROGRAM, and a recipient needs value=ADDRESS")
	}
	d.SetPairs(e, cib.InstanceAttributes, spec.Options)
	d.SetPairs(e, cib.MetaAttributes, spec.Meta)
	return nil
}

// CreateAlert adds an alert, or a recipient if the id of an alert is given, and returns the new id.
func (d *Document) CreateAlert(of string, spec Alert) (string, error) {
	name, parent := "alert", d.EnsureSection("alerts")
	if of != "" {
		alert, _, err := d.Find("alert", of, "alert")
		if err != nil {
			return "", err
		}
		name, parent = "recipient", alert
	}
	e, err := d.identified(name, spec.Attributes, of, name)
	if err != nil {
		return "", err
	}
	parent.Append(e)
	return e.ID(), d.fillAlert(e, spec)
}

// UpdateAlert changes an alert or a recipient.
func (d *Document) UpdateAlert(id string, spec Alert) error {
	e, _, err := d.Find("alert or recipient", id, "alert", "recipient")
	if err != nil {
		return err
	}
	return d.fillAlert(e, spec)
}
