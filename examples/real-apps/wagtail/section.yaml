# A page keeps count of its children, and a teardown does not undo changes to older rows. So the test adds its pages
# under one of the instance's own. A path is the parent's and four more characters, and the root's is 0001.
- name: section
  extends: standard
  create:
    wagtailcore_page: [{ title: Section, draft_title: Section, path: "0001{{fake.number.int(1000, 9999)}}", depth: 2, numchild: 0, live: true }]
