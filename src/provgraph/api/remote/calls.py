"""The methods of a space that a server offers. Both the routes and the client are made from this table.

A method that is not listed is local only, and so is an argument that can be a path or a function.
"""

from typing import NamedTuple


class Call(NamedTuple):
    name: str  # of the method
    verb: str  # GET and DELETE take the arguments in the query string, and POST as a JSON object
    path: str  # after /api/v1/
    role: str
    everywhere: bool = False  # the role is needed on all spaces, as the call is about the store or the machine
    creates: bool = False  # the space, if it is not there


CALLS = (
    Call("lineage", "GET", "lineage", "reader"),
    Call("impact", "GET", "impact", "reader"),
    Call("path", "GET", "path", "reader"),
    Call("explain", "GET", "explain", "reader"),
    Call("history", "GET", "history", "reader"),
    Call("edges", "GET", "edges", "reader"),
    Call("search", "GET", "search", "reader"),
    Call("iri", "GET", "iri", "reader"),
    Call("jobs", "GET", "jobs", "reader"),
    Call("report", "GET", "report", "reader"),
    Call("records", "GET", "records", "reader"),
    Call("find_record", "GET", "record", "reader"),
    Call("templates", "GET", "templates", "reader"),
    Call("load_demo", "POST", "demo", "writer", creates=True),
    Call("rebuild", "POST", "rebuild", "admin"),
    Call("users", "GET", "users", "admin", everywhere=True),
    Call("add_user", "POST", "users", "admin", everywhere=True),
    Call("remove_user", "DELETE", "users", "admin", everywhere=True),
    Call("add_token", "POST", "users/token", "admin", everywhere=True),
    Call("grant", "POST", "users/grant", "admin", everywhere=True),
    Call("revoke", "POST", "users/revoke", "admin", everywhere=True),
)
