"""A client that keeps cookies and fills in forms, as a browser would."""

from html.parser import HTMLParser

import httpx


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response = response
        self.elements = []
        self._words = []
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._words += data.split()
        if self.elements and self.elements[-1][0] in ("button", "textarea", "a"):
            self.elements[-1][1].setdefault("text", data.strip())

    def handle_endtag(self, tag):
        if tag in ("form", "textarea"):
            self.elements.append((f"/{tag}", {}))

    @property
    def text(self):
        return " ".join(self._words)

    def each(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    @property
    def sections(self):
        return {section.get("id") for section in self.each("section")}

    @property
    def token(self):
        return next(field["value"] for field in self.each("input") if field.get("name") == "token")

    def link(self, words):
        return next(link["href"] for link in self.each("a") if link.get("text") == words)

    def pressing(self, words):
        """The address and the fields that a browser would send for the button with these words."""
        forms, pressed, fields, name = {}, None, {}, None
        for tag, element in self.elements:
            if tag == "form":
                forms[current := element.get("id", len(forms))] = (element, fields := {})
            elif tag == "button" and element.get("text") == words and not pressed:
                pressed = element, element.get("form", current)
            elif tag == "select":
                name = element["name"]
            elif tag == "option" and name and (name not in fields or "selected" in element):
                fields[name] = element["value"]
            elif tag == "textarea":
                fields[element["name"]] = element.get("text", "")
            elif tag == "input" and (
                element.get("type") not in ("checkbox", "radio") or "checked" in element
            ):
                fields[element["name"]] = element.get("value", "on" if "checked" in element else "")
        assert pressed, f"No button says {words!r}: {self.text}"
        button, (form, fields) = pressed[0], forms[pressed[1]]
        own = {button["name"]: button.get("value", "")} if "name" in button else {}
        return button.get("formaction", form["action"]), fields | own

    def fields_of(self, words):
        return self.pressing(words)[1]

    @property
    def addresses(self):
        return [each[name] for _, each in self.elements for name in ("href", "src", "action") if name in each]


class Visitor(httpx.Client):
    def __init__(self, server):
        super().__init__(base_url=server.url, transport=server.transport, verify=False, timeout=60)

    def open(self, path, status=200, **params):
        response = self.get(path, params=params or None, follow_redirects=True)
        assert response.status_code == status, response.text
        return Page(response)

    def submit(self, path, fields, **options):
        return self.post(path, data={"token": self.open(path).token, **fields}, **options)

    def press(self, page, button, typed=(), status=200, **options):
        """Types over what a page's form holds, and presses a button."""
        address, fields = page.pressing(button)
        headers = {"Sec-Fetch-Site": "same-origin"}
        response = self.post(
            address, data=fields | dict(typed), headers=headers, follow_redirects=True, **options
        )
        assert response.status_code == status, Page(response).text
        return Page(response)

    def sign_in(self, key, **fields):
        return self.submit("/ui/sign-in", {"key": key, **fields})

    def try_applicant(self, model, applicant, query="", **others):
        fields = {f"applicant.{name}": "" if value is None else value for name, value in applicant.items()}
        return Page(self.submit(f"/ui/models/{model}/try{query}", fields | others, follow_redirects=True))
