format: 1
extends: ../staged
train:
  stages:
    tune: {losses: [tune_los], freeze: [cnm], reset: [kept]}
