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

    def sign_in(self, key, **fields):
        return self.submit("/ui/sign-in", {"key": key, **fields})

    def try_applicant(self, model, applicant, query="", **others):
        fields = {f"applicant.{name}": "" if value is None else value for name, value in applicant.items()}
        return Page(self.submit(f"/ui/models/{model}/try{query}", fields | others, follow_redirects=True))
