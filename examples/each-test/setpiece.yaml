url: http://127.0.0.1:3000/api/autonoma
recipes: scenarios/
login: login.yaml
