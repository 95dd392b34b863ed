teardown:
  owns: [invitation.organizationId, member.organizationId]
